#include <cmath>
#include <cstring>

#include "backends/devices.h"
#include "backends/op_harness.h"
#include "support/support.h"

namespace puna::testing {
namespace {

std::unique_ptr<Device> cpu(const std::string& set, size_t threads = 1) {
  return make_cpu_device({.threads = threads, .instruction_set = set});
}

class CpuOps : public ::testing::TestWithParam<OpCase> {
 protected:
  void SetUp() override { GetParam().record(harness_); }

  static OpCase::Steps at_once() { return GetParam().at_once(); }
  static OpCase::Steps in_pieces() { return GetParam().in_pieces(); }

  OpHarness harness_;
};

TEST_P(CpuOps, MatchTheReference) {
  const auto expected = harness_.play(*make_reference_device(), at_once());
  for (const std::string& set : cpu_instruction_sets()) {
    EXPECT_LE(relative_error(harness_.play(*cpu(set), at_once()), expected), GetParam().tolerance.cpu) << set;
  }
}

TEST_P(CpuOps, GiveTheSameBitsForAnyThreadsAndChunks) {
  for (const std::string& set : cpu_instruction_sets()) {
    const auto expected = harness_.play(*cpu(set), at_once());
    EXPECT_TRUE(harness_.play(*cpu(set), in_pieces()) == expected) << set;
    EXPECT_TRUE(harness_.play(*cpu(set, 3), in_pieces()) == expected) << set;
  }
  EXPECT_TRUE(harness_.play(*cpu("", 11), at_once()) == harness_.play(*cpu(""), at_once()));
}

TEST_P(CpuOps, GiveTheSameBitsWithWeightsLeftInTheirFile) {
  EXPECT_TRUE(harness_.play(*make_cpu_device({.threads = 2, .weight_bytes = 0}), in_pieces()) ==
              harness_.play(*cpu(""), at_once()));
}

TEST_P(CpuOps, GiveTheSameBitsInBlocksThatHeldFaults) {
  EXPECT_TRUE(harness_.play(*cpu("", 2), in_pieces(), true) == harness_.play(*cpu(""), at_once()));
}

INSTANTIATE_TEST_SUITE_P(All, CpuOps, ::testing::ValuesIn(op_cases()),
                         [](const auto& info) { return info.param.name; });

/// One row of input times a matrix. With `copies` of the row, each must give the same bits.
std::vector<float> multiply(Device& device, const Tensor& weight, const std::vector<float>& input, size_t copies = 1) {
  Recorder recorder(copies);
  const Value values = recorder.input("input", Rows::tokens, input.size());
  const Value output = recorder.project(values, {.weight = std::make_shared<Tensor>(weight)});
  recorder.output("output", output);
  Executor executor(Plan(std::move(recorder).finish(), std::array{&device}, {copies, copies, 1}), {});
  for (size_t row = 0; row < copies; ++row) executor.write(values, std::as_bytes(std::span(input)), row);
  executor.run({copies, copies, 1});
  const std::span<const float> all = executor.read(output);
  EXPECT_TRUE(std::ranges::equal(all.first(all.size() - output.width), all.subspan(output.width)));
  return {all.begin(), all.begin() + static_cast<ptrdiff_t>(output.width)};
}

/// Against the reference, for numbers of rows that take each path: alone, in whole and broken tiles, and widened.
double product_error(Device& device, const Tensor& weight, const std::vector<float>& input) {
  const std::vector<float> alone = multiply(device, weight, input);
  for (const size_t copies : {2, 7, 49}) EXPECT_EQ(multiply(device, weight, input, copies), alone) << copies << " rows";
  return relative_error({alone}, {multiply(*make_reference_device(), weight, input)});
}

void for_each_kernel(const std::function<void(const TensorType&, Device&)>& check) {
  for (const std::string& set : cpu_instruction_sets()) {
    for (const TensorType* type : tensor_types()) {
      if (!type->is_supported()) continue;
      SCOPED_TRACE(set + " " + std::string(type->name));
      check(*type, *cpu(set));
    }
  }
}

/// Whole numbers with 127 in every block lose nothing as bytes or as BF16, so a fault in a single code shows.
TEST(CpuMatrices, AreExactForInputsThatNeedNoRounding) {
  std::vector<float> input(512);
  std::minstd_rand random;
  for (size_t index = 0; index < input.size(); ++index)
    input[index] = index % 32 == 5 ? 127 : static_cast<float>(random() % 255) - 127;
  for_each_kernel([&](const TensorType& type, Device& device) {
    const Tensor weight = random_tensor("weight", type, {70, input.size()});
    EXPECT_LE(product_error(device, weight, input), 1e-5);
  });
}

TEST(CpuMatrices, MatchTheReferenceOnAnyShape) {
  std::minstd_rand random;
  for_each_kernel([&](const TensorType& type, Device& device) {
    for (int round = 0; round < 4; ++round) {
      // As above, at any magnitude. A power of two loses nothing either.
      const float magnitude = std::ldexp(1.0F, static_cast<int>(random() % 160) - 80);
      std::vector<float> input((1 + random() % (type.is_float() ? 300 : 5)) * type.block_size);
      for (size_t index = 0; index < input.size(); ++index)
        input[index] = magnitude * (index % 32 == 0 ? -127 : static_cast<float>(random() % 255) - 127);
      const Tensor weight = random_tensor("weight", type, {8 + random() % 90, input.size()});
      EXPECT_LE(product_error(device, weight, input), 2e-5) << format_shape(weight.shape);
    }
  });
}

TEST(CpuMatrices, GiveTheSameBitsForMoreRowsThanTheCacheHolds) {
  const std::vector<float> input = random_tensor("input", types::f32, {4096}).to_floats();
  const Tensor weight = random_tensor("weight", types::q5_k, {40, input.size()});
  EXPECT_EQ(multiply(*cpu("", 3), weight, input, 301), multiply(*cpu(""), weight, input));
}

TEST(CpuMatrices, TakeLittleMoreMemoryThanTheirFiles) {
  for_each_kernel([](const TensorType& type, Device& device) {
    const auto weight = std::make_shared<Tensor>(random_tensor("weight", type, {64, 512}));
    EXPECT_LE(device.footprint(std::array{Op(Linear{.projections = {{.weight = weight}}})}, {}).weights,
              1.081 * static_cast<double>(weight->bytes()));
  });
}

TEST(CpuMatrices, DoNotOverflowOnTheLargestCodesAndInputs) {
  for_each_kernel([](const TensorType& type, Device& device) {
    if (type.is_float()) return;
    std::vector<std::byte> bytes;
    for (const int filler : {0x00, 0x7f, 0x80, 0xff})
      bytes.insert(bytes.end(), type.bytes(256), static_cast<std::byte>(filler));
    for (size_t first = 0; first < bytes.size(); first += type.block_bytes) type.set_scales(&bytes[first], 1, 0.5F);
    const Tensor weight = make_tensor("weight", type, {4, 256}, bytes);
    for (const float value : {1e20F, -1e-20F}) {
      const std::vector<float> input(256, value);
      EXPECT_LE(product_error(device, weight, input), 1e-5);
    }
  });
}

TEST(CpuMatrices, KeepZerosZeroAndFaultsVisible) {
  for_each_kernel([](const TensorType& type, Device& device) {
    const Tensor weight = random_tensor("weight", type, {3, 256});
    std::vector<float> input(256);
    EXPECT_EQ(multiply(device, weight, input), std::vector<float>(3));
    input[100] = 1e-44F;
    EXPECT_NEAR(multiply(device, weight, input)[0], 0, 1e-40);
    for (const float fault : {NAN, INFINITY}) {
      input[100] = fault;
      EXPECT_FALSE(std::isfinite(multiply(device, weight, input)[0]));
    }
  });
}

TEST(CpuDevice, NamesTheInstructionSetsWhenAskedForAnother) {
  EXPECT_TRUE(fails_with([] { cpu("sse9"); }, "portable"));
  EXPECT_EQ(cpu_instruction_set({.instruction_set = "Portable"}), "portable");
}

}  // namespace
}  // namespace puna::testing
