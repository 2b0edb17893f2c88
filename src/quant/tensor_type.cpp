#include "quant/tensor_type.h"

#include <array>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/strings.h"

namespace puna {
namespace {

#define PUNA_POINT_TO_TYPE(name, ...) &types::name,
constexpr std::array supported_types = {&types::f32, &types::f16, &types::bf16,
                                        PUNA_FOR_EACH_QUANTIZED_TYPE(PUNA_POINT_TO_TYPE)};

/// No model has weights of these.
constexpr auto size_only_types = std::to_array<TensorType>({
    {9, "Q8_1", 32, 36},
    {15, "Q8_K", 256, 292},
    {24, "I8", 1, 1},
    {25, "I16", 1, 2},
    {26, "I32", 1, 4},
    {27, "I64", 1, 8},
    {28, "F64", 1, 8},
});

float read_scale(const IntegerLayout& layout, uint16_t bits) {
  if (layout.scale_kind == ScaleKind::exponent) return std::ldexp(1.0F, bits - 127 + layout.exponent);
  // A byte float is the top of a half whose exponent is 8 too low.
  const bool is_byte = layout.scale_kind == ScaleKind::byte_float;
  return std::ldexp(from_half(is_byte ? bits << 7 : bits), layout.exponent + (is_byte ? 8 : 0));
}

int read_level(const TensorType& type, const IntegerBlock& block, size_t index) {
  const IntegerLayout& layout = type.layout;
  if (layout.entry_size == 0) return layout.has_levels ? layout.levels[block.codes[index]] : block.codes[index];
  const size_t place = index % layout.entry_size;
  const uint32_t nibble =
      type.codebook[block.indexes[index / layout.entry_size]] >> (place % 4 * 8 + place / 4 * 4) & 15;
  return layout.levels[nibble + (layout.bits > 0 ? 8 * block.codes[index] : 0)];
}

}  // namespace

std::span<const TensorType* const> tensor_types() {
  static const std::vector<const TensorType*> all = [] {
    std::vector<const TensorType*> list(supported_types.begin(), supported_types.end());
    for (const TensorType& type : size_only_types) list.push_back(&type);
    return list;
  }();
  return all;
}

const TensorType* find_tensor_type(uint32_t id) {
  for (const TensorType* type : tensor_types()) {
    if (type->id == id) return type;
  }
  return nullptr;
}

const TensorType* find_tensor_type(std::string_view name) {
  for (const TensorType* type : tensor_types()) {
    if (lower_case(type->name) == lower_case(name)) return type;
  }
  return nullptr;
}

void decode_block(const TensorType& type, const IntegerBlock& block, float* values) {
  const IntegerLayout& layout = type.layout;
  const bool has_factors = layout.factor_bits > 0;
  for (size_t group = 0; group < layout.block_size / layout.group_size; ++group) {
    float scale = read_scale(layout, block.scales[layout.block_size == super_block_size ? 0 : group]);
    float minimum = layout.minimums ? from_half(block.minimum_scale) : 0.0F;
    if (has_factors) scale *= static_cast<float>(block.group_scales[group]);
    if (has_factors && layout.minimums) minimum *= static_cast<float>(block.group_minimums[group]);
    for (size_t index = group * layout.group_size; index < (group + 1) * layout.group_size; ++index) {
      values[index] = scale * static_cast<float>(read_level(type, block, index) - layout.zero) - minimum;
    }
  }
}

void TensorType::decode(const std::byte* stored, std::span<float> values) const {
  if (!is_supported()) fail("the tensor type {} is not supported", name);
  if (is_float()) {
    to_floats(stored, values.data(), values.size());
    return;
  }
  IntegerBlock block;
  for (size_t first = 0; first < values.size(); first += block_size, stored += block_bytes) {
    unpack(stored, block);
    decode_block(*this, block, &values[first]);
  }
}

}  // namespace puna
