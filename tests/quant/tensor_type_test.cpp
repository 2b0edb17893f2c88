// What kernels rely on. The decoded values are compared with the gguf package's in the end-to-end tests.
#include "quant/tensor_type.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "support/support.h"

namespace puna {
namespace {

TEST(TensorType, IsFoundByIdAndByName) {
  for (const TensorType* type : tensor_types()) {
    EXPECT_EQ(find_tensor_type(type->id), type);
    EXPECT_EQ(find_tensor_type(type->name), type);
  }
  EXPECT_EQ(find_tensor_type("q4_k"), &types::q4_k);
  EXPECT_EQ(find_tensor_type("Q4_K_M"), nullptr);
}

void expect_block_fits_layout(const TensorType& type, const std::byte* stored) {
  const IntegerLayout& layout = type.layout;
  IntegerBlock block{};
  type.unpack(stored, block);
  EXPECT_LT(*std::ranges::max_element(block.codes), layout.has_trits ? 3 : 1 << layout.bits);
  EXPECT_LT(*std::ranges::max_element(block.indexes), 1 << layout.index_bits);
  EXPECT_LE(*std::ranges::max_element(layout.levels), layout.most_level);
  if (layout.factor_bits == 8) return;
  const int limit = (layout.entry_size > 0 ? 2 : 1) << layout.factor_bits;
  EXPECT_TRUE(std::ranges::all_of(block.group_scales, [&](int8_t scale) { return scale >= 0 && scale < limit; }));
  EXPECT_LT(*std::ranges::max_element(block.group_minimums), limit);
}

TEST(TensorType, AnyBytesAtAnyAddressUnpackWithinTheLayout) {
  std::mt19937 engine(1);
  for (const TensorType* type : tensor_types()) {
    SCOPED_TRACE(type->name);
    std::vector<std::byte> bytes(type->block_bytes + 1);
    for (int round = 0; type->is_quantized() && round < 200; ++round) {
      for (std::byte& byte : bytes) byte = static_cast<std::byte>(engine());
      expect_block_fits_layout(*type, &bytes[1]);
    }
  }
}

/// The gguf package lacks this type.
TEST(TensorType, Q2_0HasFourCodesInAByteFromTheLowestBitsUp) {
  std::vector<std::byte> block(18, std::byte{0b00'01'10'11});
  types::q2_0.set_scales(block.data(), 3, 0);
  std::vector<float> values(64);
  types::q2_0.decode(block.data(), values);
  for (size_t index = 0; index < values.size(); ++index)
    EXPECT_EQ(values[index], 6 - 3 * static_cast<float>(index % 4));
}

TEST(TensorType, RefusesToDecodeATypeOfWhichOnlyTheSizeIsKnown) {
  const TensorType unknown{99, "Q9_9", 1, 1};
  std::vector<float> values(1);
  EXPECT_TRUE(testing::fails_with([&] { unknown.decode(nullptr, values); }, "Q9_9 is not supported"));
}

}  // namespace
}  // namespace puna
