// The errors are compared with llama-quantize's in the oracle tests.
#include "quant/encode.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "support/support.h"

namespace puna {
namespace {

constexpr size_t count = 8 * super_block_size;

std::vector<const TensorType*> encodable_types() {
  std::vector<const TensorType*> all;
  std::ranges::copy_if(tensor_types(), std::back_inserter(all),
                       [](const TensorType* type) { return type->pack != nullptr; });
  return all;
}

std::vector<float> random_weights() {
  std::mt19937 engine(1);
  std::normal_distribution<float> normal(0, 0.1F);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return normal(engine); });
  return values;
}

std::vector<float> rounded(const TensorType& type, const std::vector<float>& values,
                           const std::vector<float>& importance = std::vector<float>(count, 1)) {
  std::vector<std::byte> stored(type.bytes(values.size()));
  encode(type, values, importance.data(), stored.data());
  std::vector<float> result(values.size());
  type.decode(stored.data(), result);
  return result;
}

double relative_error(const std::vector<float>& values, const std::vector<float>& others,
                      const std::vector<float>& importance = std::vector<float>(count, 1)) {
  double error = 0;
  double energy = 0;
  for (size_t index = 0; index < values.size(); ++index) {
    error += importance[index] * std::pow(values[index] - others[index], 2);
    energy += importance[index] * std::pow(values[index], 2);
  }
  return error / energy;
}

TEST(Encode, PackingUndoesUnpacking) {
  std::mt19937 engine(1);
  for (const TensorType* type : encodable_types()) {
    std::vector<std::byte> bytes(type->block_bytes);
    for (int round = 0; round < 50; ++round) {
      for (std::byte& byte : bytes) byte = static_cast<std::byte>(engine());
      IntegerBlock block{};
      type->unpack(bytes.data(), block);
      std::vector<std::byte> packed(bytes.size(), std::byte{0xA5});
      type->pack(block, packed.data());
      ASSERT_EQ(packed, bytes) << type->name;
    }
  }
}

/// No code of B bits gives normal values an error under 4^-B, and a fair one is within a bit and a half of that.
TEST(Encode, IsNearTheBoundForItsBits) {
  const std::vector<float> values = random_weights();
  for (const TensorType* type : encodable_types()) {
    const double bits = 8.0 * static_cast<double>(type->bytes(count)) / count;
    EXPECT_LT(relative_error(values, rounded(*type, values)), std::pow(4, 1.5 - bits)) << type->name;
  }
}

TEST(Encode, SparesTheWeightsThatMatter) {
  const std::vector<float> values = random_weights();
  std::vector<float> importance(count, 0.05F);
  for (size_t index = 3; index < count; index += 16) importance[index] = 15;
  for (const TensorType* type : encodable_types()) {
    EXPECT_LT(relative_error(values, rounded(*type, values, importance), importance),
              relative_error(values, rounded(*type, values), importance))
        << type->name;
  }
}

TEST(Encode, KeepsZerosAndConstants) {
  for (const TensorType* type : encodable_types()) {
    const std::vector<float> zeros(super_block_size);
    EXPECT_EQ(rounded(*type, zeros), zeros) << type->name;
    if (type->codebook != nullptr) continue;  // few entries are constant
    for (const float constant : {0.75F, -0.75F}) {
      const std::vector<float> values(super_block_size, constant);
      EXPECT_LT(relative_error(values, rounded(*type, values)), 1e-3) << type->name << ' ' << constant;
    }
  }
}

TEST(Encode, DoesNoWorseThanZerosAtAnyMagnitude) {
  for (const TensorType* type : encodable_types()) {
    for (const float factor : {1e-42F, 1e-29F, 1e-20F, 1e-8F, 1e-5F, 1e5F}) {
      std::vector<float> values = random_weights();
      values.resize(2 * super_block_size);
      for (float& value : values) value *= factor;
      values.back() = factor > 1 ? -largest_encodable : values.back();
      const std::vector<float> result = rounded(*type, values);
      // No scale of 16 bits is small enough for some of these.
      const bool is_negligible = std::ranges::all_of(result, [](float value) { return std::abs(value) < 1e-6F; });
      EXPECT_TRUE(relative_error(values, result) < 1 || (is_negligible && factor < 1e-4F))
          << type->name << ' ' << factor;
    }
  }
}

TEST(Encode, RefusesATypeThatCanOnlyBeRead) {
  EXPECT_TRUE(testing::fails_with([] { rounded(types::tq1_0, random_weights()); }, "cannot be made into TQ1_0"));
}

}  // namespace
}  // namespace puna
