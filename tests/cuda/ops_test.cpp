#include "backends/devices.h"
#include "backends/op_harness.h"
#include "support/support.h"

namespace puna::testing {
namespace {

/// How work is split depends on the card.
void for_each_gpu(const std::function<void(Device&)>& check) {
  for (size_t index = 0; index < list_gpus().size(); ++index) {
    SCOPED_TRACE(list_gpus()[index]);
    check(*make_gpu_device(index));
  }
}

void expect_match(const OpHarness& harness, const OpCase::Steps& steps, double tolerance) {
  const auto expected = harness.play(*make_reference_device(), steps);
  for_each_gpu([&](Device& gpu) { EXPECT_LE(relative_error(harness.play(gpu, steps), expected), tolerance); });
}

class GpuOps : public ::testing::TestWithParam<OpCase> {
 protected:
  void SetUp() override { GetParam().record(harness_); }

  OpHarness harness_;
};

TEST_P(GpuOps, MatchTheReference) {
  const auto expected = harness_.play(*make_reference_device(), GetParam().at_once());
  for_each_gpu([&](Device& gpu) {
    for (const OpCase::Steps& steps : {GetParam().at_once(), GetParam().in_pieces()})
      EXPECT_LE(relative_error(harness_.play(gpu, steps), expected), GetParam().tolerance.gpu)
          << steps.size() << " steps";
  });
}

/// The steps of one token are launched, recorded and then replayed.
TEST_P(GpuOps, GiveTheSameBitsAgainAndInBlocksThatHeldFaults) {
  const OpCase::Steps steps = {{35, 2}, {1, 1}, {1, 1}, {1, 1}};
  const std::unique_ptr<Device> gpu = make_gpu_device(0);
  const bool has_state = Recorder(harness_.recorder).finish().stream_count > 0;
  const auto first = harness_.play(*gpu, steps);
  EXPECT_TRUE(harness_.play(*gpu, steps, has_state) == first);
  EXPECT_LE(relative_error(first, harness_.play(*make_reference_device(), steps)), GetParam().tolerance.gpu);
}

INSTANTIATE_TEST_SUITE_P(All, GpuOps, ::testing::ValuesIn(op_cases()),
                         [](const auto& info) { return info.param.name; });

constexpr double product_tolerance = 0.005;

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
  expect_match(test, {{1}, {3}, {4}, {230}}, 6 * product_tolerance);
}

}  // namespace
}  // namespace puna::testing
