#include "quant/tensor_type.h"

#include <array>
#include <vector>

#include "base/error.h"
#include "base/strings.h"

namespace puna {
namespace {

constexpr std::array supported_types = {
    &types::f32,  &types::f16,  &types::bf16, &types::q4_0, &types::q5_0,
    &types::q8_0, &types::q4_k, &types::q5_k, &types::q6_k,
};

constexpr auto size_only_types = std::to_array<TensorType>({
    {3, "Q4_1", 32, 20},      {7, "Q5_1", 32, 24},      {9, "Q8_1", 32, 36},      {10, "Q2_K", 256, 84},
    {11, "Q3_K", 256, 110},   {15, "Q8_K", 256, 292},   {16, "IQ2_XXS", 256, 66}, {17, "IQ2_XS", 256, 74},
    {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},   {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110},
    {22, "IQ2_S", 256, 82},   {23, "IQ4_XS", 256, 136}, {24, "I8", 1, 1},         {25, "I16", 1, 2},
    {26, "I32", 1, 4},        {27, "I64", 1, 8},        {28, "F64", 1, 8},        {29, "IQ1_M", 256, 56},
    {34, "TQ1_0", 256, 54},   {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},    {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18},    {42, "Q2_0", 64, 18},
});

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

void decode_block(const IntegerLayout& layout, const IntegerBlock& block, float* values) {
  const size_t groups = layout.block_size / layout.group_size;
  for (size_t group = 0; group < groups; ++group) {
    const float scale = from_half(block.scale) * (groups > 1 ? static_cast<float>(block.group_scales[group]) : 1.0F);
    const float minimum =
        layout.minimums ? from_half(block.minimum_scale) * static_cast<float>(block.group_minimums[group]) : 0.0F;
    for (size_t index = group * layout.group_size; index < (group + 1) * layout.group_size; ++index) {
      values[index] = scale * static_cast<float>(block.codes[index] - layout.zero) - minimum;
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
    decode_block(layout, block, &values[first]);
  }
}

}  // namespace puna
