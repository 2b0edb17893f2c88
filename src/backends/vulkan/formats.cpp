#include <array>
#include <bit>
#include <cmath>

#include "backends/panels/layout.h"
#include "backends/vulkan/encoder.h"

namespace puna::vulkan {
namespace {

template <IntegerLayout layout>
constexpr std::array<size_t, 5> parts_of = {BlockParts<layout>::high_index_bits, BlockParts<layout>::factors_offset,
                                            BlockParts<layout>::indexes_offset, BlockParts<layout>::codes_offset,
                                            BlockParts<layout>::bytes};

#define PUNA_LIST_PARTS(name, ...) parts_of<layouts::name>,
constexpr std::array all_parts = {PUNA_FOR_EACH_QUANTIZED_TYPE(PUNA_LIST_PARTS)};

}  // namespace

size_t panel_bytes(const Tensor& matrix) { return PanelFormat(*matrix.type, panel_rows, matrix.columns()).bytes(); }

Constants format_constants(const TensorType& type) {
  const uint format = &type == &types::f32 ? 0 : &type == &types::f16 ? 1 : &type == &types::bf16 ? 2 : 3;
  // A float type reads none of the others, but they must still make sense.
  const TensorType& integers = type.is_float() ? types::q8_0 : type;
  const IntegerLayout& layout = integers.layout;
  // A byte float is the top of a half whose exponent is 8 too low.
  const float scale = std::ldexp(1.0F, layout.exponent + (layout.scale_kind == ScaleKind::byte_float ? 8 : 0));
  const auto levels = std::bit_cast<std::array<uint, 4>>(layout.levels);
  const auto number = [](auto value) { return static_cast<uint>(value); };
  Constants constants = {format,
                         number(layout.block_size),
                         number(layout.group_size),
                         number(layout.bits),
                         number(layout.zero),
                         number(layout.minimums),
                         number(layout.factor_bits),
                         number(layout.has_odd_factors),
                         number(layout.scale_kind),
                         std::bit_cast<uint>(scale),
                         number(layout.has_levels),
                         levels[0],
                         levels[1],
                         levels[2],
                         levels[3],
                         number(layout.has_trits),
                         number(layout.entry_size)};
  for (const size_t part : all_parts.at(PanelFormat(integers, panel_rows, layout.block_size).layout_index()))
    constants.push_back(to_uint(part));
  return constants;
}

}  // namespace puna::vulkan
