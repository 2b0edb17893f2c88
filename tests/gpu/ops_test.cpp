#include <algorithm>

#include "gpu/tested_gpus.h"
#include "support/support.h"

namespace puna::testing {
namespace {

/// How work is split depends on the card.
void for_each_gpu(const std::function<void(Device&)>& check) {
  for (const auto& gpu : tested_gpus()) {
    SCOPED_TRACE(gpu->name());
    check(*gpu);
  }
}

void expect_match(const OpHarness& harness, const OpCase::Steps& steps, Tolerance tolerance) {
  const auto expected = harness.play(*make_reference_device(), steps);
  for_each_gpu(
      [&](Device& gpu) { EXPECT_LE(relative_error(harness.play(gpu, steps), expected), gpu_tolerance(tolerance)); });
}

class GpuOps : public ::testing::TestWithParam<OpCase> {
 protected:
  void SetUp() override {
    GetParam().record(harness_);
    const Program program = Recorder(harness_.recorder).finish();
    // The CPU stands in for the ops that a card lacks, as it does in a model.
    if (!std::ranges::all_of(program.ops, [](const Op& op) { return first_gpu().supports(op); }))
      harness_.stand_in = make_cpu_device({.threads = 1});
  }

  OpHarness harness_;
};

TEST_P(GpuOps, MatchTheReference) {
  const auto expected = harness_.play(*make_reference_device(), GetParam().at_once());
  for_each_gpu([&](Device& gpu) {
    for (const OpCase::Steps& steps : {GetParam().at_once(), GetParam().in_pieces()})
      EXPECT_LE(relative_error(harness_.play(gpu, steps), expected), gpu_tolerance(GetParam().tolerance))
          << steps.size() << " steps";
  });
}

/// The steps of one token are launched, recorded and then replayed.
TEST_P(GpuOps, GiveTheSameBitsAgainAndInBlocksThatHeldFaults) {
  const OpCase::Steps steps = {{35, 2}, {1, 1}, {1, 1}, {1, 1}};
  const bool has_state = Recorder(harness_.recorder).finish().stream_count > 0;
  const auto first = harness_.play(first_gpu(), steps);
  EXPECT_TRUE(harness_.play(first_gpu(), steps, has_state) == first);
  EXPECT_LE(relative_error(first, harness_.play(*make_reference_device(), steps)), gpu_tolerance(GetParam().tolerance));
}

INSTANTIATE_TEST_SUITE_P(All, GpuOps, ::testing::ValuesIn(op_cases()),
                         [](const auto& info) { return info.param.name; });

/// Those of op_cases.cpp for quantized weights.
constexpr Tolerance product_tolerance{0.034, 0.005};

/// Wide enough for every warp to have a chunk, for split columns, and for several blocks each way.
TEST(GpuMatrices, MatchTheReferenceAcrossTiles) {
  for (const TensorType* type : {&types::q4_k, &types::q8_0, &types::bf16}) {
    OpHarness test;
    test.expect(test.recorder.project(test.random_input(2304), {.weight = test.random_weight(*type, {260, 2304})}));
    expect_match(test, {{1}, {8}, {70}}, product_tolerance);
  }
}

TEST(GpuMatrices, TakeInputsFarOutsideTheRangeOfHalves) {
  for (const float deviation : {1e-25F, 1e25F}) {
    OpHarness test;
    test.expect(test.recorder.project(test.random_input(256, deviation),
                                      {.weight = test.random_weight(types::q6_k, {40, 256})}));
    expect_match(test, {{1}, {20}}, product_tolerance);
  }
}

TEST(GpuExperts, MatchTheReferenceWhenFewAndWhenManyRowsChooseEach) {
  OpHarness test;
  const Route route = test.recorder.add(Route{.logits = test.random_input(6), .count = 2, .normalize = true});
  test.expect(test.recorder.add(Experts{.input = test.random_input(256),
                                        .choices = route.choices,
                                        .shares = route.shares,
                                        .gate = test.random_weight(types::q4_k, {6, 64, 256}),
                                        .up = test.random_weight(types::mxfp4, {6, 64, 256}),
                                        .down = test.random_weight(types::q4_0, {6, 256, 64})}));
  expect_match(test, {{1}, {3}, {4}, {230}}, product_tolerance * 6);
}

TEST(GpuMatrices, MayBeLargerThanTheLeastBufferRange) {
  constexpr size_t width = 1024;
  constexpr size_t rows = (size_t{130} << 20) / sizeof(float) / width;
  OpHarness test;
  test.expect(
      test.recorder.project(test.random_input(width), {.weight = test.random_weight(types::f32, {rows, width})}));
  const OpCase::Steps steps = {{1}, {9}};
  EXPECT_LE(relative_error(test.play(first_gpu(), steps), test.play(*make_cpu_device(), steps)), product_tolerance.gpu);
}

/// As far as a million positions.
TEST(GpuAngles, StayExactAfterManyTurns) {
  OpHarness test;
  test.expect(test.recorder.add(
      RopeAngles{.positions = test.recorder.positions(), .frequencies = {1, -0.31F, 1e-3F, 1e-9F}, .lag = -1'000'000}));
  expect_match(test, {{50}}, {1e-5});
}

}  // namespace
}  // namespace puna::testing
