#include <cmath>

#include "engine/tiny_models.h"
#include "gpu/tested_gpus.h"
#include "models/fixture_logits.h"
#include "runtime/sighted.h"
#include "speech/tiny_whisper.h"

namespace puna::testing {
namespace {

class GpuFixture : public ::testing::TestWithParam<std::string> {};

/// The logits have a deviation of 1 to 2, and every product's operands are rounded to halves.
TEST_P(GpuFixture, MatchesTransformers) {
  EXPECT_LE(fixture_error(GetParam(), open_fixture(GetParam()), first_gpu(), make_cpu_device({.threads = 1}).get()),
            0.02F);
}

class GpuSighted : public GpuFixture {};

TEST_P(GpuSighted, MatchesTransformersFromFilesToLogits) {
  LoadOptions options = sighted_options(GetParam());
  options.hardware = on_gpu(options.hardware);
  LoadedModel model(open_checkpoint(sighted_file(GetParam())), options);
  ASSERT_FALSE(model.decoder().plan().devices.front()->is_host());
  EXPECT_LE(sighted_error(GetParam(), model), 0.02F);
}

INSTANTIATE_TEST_SUITE_P(Each, GpuSighted, ::testing::ValuesIn(sighted_names()), name_of_model);
INSTANTIATE_TEST_SUITE_P(Each, GpuFixture, ::testing::ValuesIn(fixture_names()), name_of_model);

TEST(GpuWhisper, MatchesTransformers) { EXPECT_LE(TinyWhisper(first_gpu()).error(), 0.02F); }

/// Enough for a step to bring the host's experts to the card.
constexpr size_t prefill = 66;
constexpr DecoderLimits limits{.context = prefill + 3, .batch_tokens = prefill};

/// A model on the devices that some options give it.
struct Placed {
  Placed(const std::string& model, HardwareOptions options) : hardware(on_gpu(std::move(options))) {
    Program program = record_model(open_tiny_model(model), limits.context);
    hardware.place(program, limits);
    decoder.emplace(std::move(program), hardware.devices(), limits);
  }

  std::vector<float> logits() { return all_logits(*decoder, random_tokens(limits.context, 1), prefill); }

  /// For each op with this name, G where it is on the GPU and c where it is on the CPU.
  std::string homes(std::string_view name) const {
    const Plan& plan = decoder->plan();
    std::string letters;
    for (size_t index = 0; index < plan.program.ops.size(); ++index) {
      if (op_name(plan.program.ops[index]) == name)
        letters += plan.devices[plan.placement.op_devices[index]]->is_host() ? 'c' : 'G';
    }
    return letters;
  }

  Hardware hardware;
  std::optional<Decoder> decoder;
};

const HardwareOptions cpu_alone{.gpus = std::vector<std::string>()};

class SplitModel : public ::testing::TestWithParam<std::string> {};

TEST_P(SplitModel, MatchesTheCpuAlone) {
  const std::vector<float> expected = Placed(GetParam(), cpu_alone).logits();
  const std::vector<OffloadOptions> splits = {{},
                                              {.layers = 0},
                                              {.layers = 1, .streams = false},
                                              {.layers = 2},
                                              {.layers = 2, .streams = false},
                                              {.host_expert_layers = 1, .offloads_state = false},
                                              {.overrides = {{Pattern("ffn_down|attn_k|ssm_out")}}}};
  for (const OffloadOptions& split : splits) {
    Placed placed(GetParam(), {.offload = split});
    ASSERT_TRUE(placed.hardware.gpu());
    EXPECT_LE(relative_error({placed.logits()}, {expected}), 0.02) << "split " << &split - splits.data();
  }
}

INSTANTIATE_TEST_SUITE_P(Each, SplitModel, ::testing::Values("gpt2", "gemma3", "qwen3moe", "qwen35", "mamba2"),
                         name_of_model);

double squared_error(std::span<const float> actual, std::span<const float> expected) {
  double sum = 0;
  for (size_t index = 0; index < expected.size(); ++index) sum += std::pow(actual[index] - expected[index], 2);
  return sum;
}

/// The CPU rounds the inputs of K types to bytes in runs of 256, so it is the less exact of the two. A split's worst
/// logit comes from the first layer, which the CPU has either way, so only the sum over all logits tells them apart.
TEST(QuantizedModel, IsCloserToTheReferenceOnTheGpuThanOnTheCpu) {
  const std::string model = "tiny:Q4_K_M";
  const std::unique_ptr<Device> reference = make_reference_device();
  Decoder exact(record_model(open_tiny_model(model), limits.context), std::array{reference.get()}, limits);
  const std::vector<float> expected = all_logits(exact, random_tokens(limits.context, 1), prefill);
  const std::vector<float> on_cpu = Placed(model, cpu_alone).logits();
  const std::vector<float> on_gpu = Placed(model, {}).logits();
  const std::vector<float> split = Placed(model, {.offload = {.layers = 2, .streams = false}}).logits();
  const auto worst = [&](const std::vector<float>& logits) { return relative_error({logits}, {expected}); };
  EXPECT_LT(worst(on_gpu), worst(on_cpu) / (rounds_inputs_to_bytes() ? 1 : 4));
  EXPECT_LT(worst(split), worst(on_cpu) + worst(on_gpu));
  EXPECT_LT(squared_error(on_gpu, expected), squared_error(split, expected));
  EXPECT_LT(squared_error(split, expected), squared_error(on_cpu, expected));
}

/// Each instruction set has panels of its own height.
TEST(StreamedWeights, GiveTheSameBitsAsThoseThatTheCardHolds) {
  if (!first_gpu().can_borrow()) GTEST_SKIP() << "this back end does not read the host's weights";
  for (const TensorType* type : tensor_types()) {
    if (!type->is_supported()) continue;
    const size_t width = type->is_float() ? 75 : 2 * type->block_size;
    const auto multiply = [&](const std::string& set, bool is_on_host) {
      Recorder recorder(32);
      const Value input = recorder.input("input", Rows::tokens, width);
      const Value output =
          recorder.project(input, {.weight = std::make_shared<Tensor>(random_tensor("weight", *type, {41, width}))});
      recorder.output("output", output);
      Program program = std::move(recorder).finish();
      if (is_on_host) program.host_share.weights = {"weight"};
      const std::unique_ptr<Device> cpu = make_cpu_device({.threads = 1, .instruction_set = set});
      Executor executor(Plan(std::move(program), std::array{&first_gpu(), cpu.get()}, {32, 32, 1}), {});
      const std::vector<float> values = random_tensor("input", types::f32, {32, width}).to_floats();
      executor.write(input, std::as_bytes(std::span(values)));
      executor.run({32, 32, 1});
      const std::span<const float> products = executor.read(output);
      return std::vector(products.begin(), products.end());
    };
    const std::vector<float> expected = multiply("", false);
    for (const std::string& set : cpu_instruction_sets())
      EXPECT_TRUE(multiply(set, true) == expected) << type->name << " " << set;
  }
}

TEST(StreamedExperts, GiveTheSameBitsAsThoseThatTheCardHolds) {
  if (!first_gpu().can_borrow()) GTEST_SKIP() << "this back end does not read the host's weights";
  const auto prompt_logits = [](size_t host_layers) {
    Placed placed("tiny-moe:Q4_K_M", {.offload = {.host_expert_layers = host_layers}});
    return all_logits(*placed.decoder, random_tokens(prefill, 1), prefill);
  };
  EXPECT_TRUE(prompt_logits(1) == prompt_logits(0));
}

TEST(Placement, CountsLayersFromTheOutputAsLlamaCppDoes) {
  const auto attention = [](size_t layers) {
    return Placed("tiny:Q8_0", {.offload = {.layers = layers}}).homes("attention");
  };
  EXPECT_EQ(attention(1), "cc");
  EXPECT_EQ(attention(2), "cG");
  EXPECT_EQ(attention(99), "GG");
  EXPECT_EQ(Placed("tiny-moe:Q8_0", {.offload = {.host_expert_layers = 1}}).homes("experts"), "cG");
  const OffloadOptions first_wins{.overrides = {{Pattern("blk\\.0\\."), false}, {Pattern("exps")}}};
  EXPECT_EQ(Placed("tiny-moe:Q8_0", {.offload = first_wins}).homes("experts"), "Gc");
}

TEST(Placement, GivesUpExpertsBeforeAttentionAndNeverPassesTheCap) {
  std::vector<std::string> seen;
  const auto taken = [] {
    constexpr size_t cap = size_t{100} << 20;
    return cap - Placed("tiny-moe:Q8_0", {.most_gpu_bytes = cap}).hardware.devices().front()->free_bytes();
  };
  for (size_t cap = taken() + 100'000; seen.empty() || seen.back() != "cc cc"; cap -= 150'000) {
    const Placed placed("tiny-moe:Q8_0", {.most_gpu_bytes = cap, .offload = {.streams = false}});
    const std::string homes = placed.homes("experts") + " " + placed.homes("attention");
    if (seen.empty() || seen.back() != homes) seen.push_back(homes);
    if (placed.hardware.gpu()) {
      EXPECT_GT(placed.hardware.devices().front()->free_bytes(), 0) << cap;
    }
  }
  EXPECT_EQ(seen, (std::vector<std::string>{"GG GG", "cG GG", "cc GG", "cc cG", "cc cc"}));
}

TEST(Placement, LeavesToTheCpuWhatTheKernelsLack) {
  Recorder recorder(32);
  const Value input = recorder.input("input", Rows::tokens, 1056);
  const Stream stream = recorder.stream({.key_heads = 1, .key_size = 1056, .value_size = 1056});
  const Value queries = recorder.add(StoreKeys{.queries = input, .keys = input, .values = input, .stream = stream});
  recorder.output("output", recorder.add(Attention{.queries = queries, .scale = 1, .stream = stream}));
  const Hardware hardware(on_gpu());
  EXPECT_EQ(place_ops(std::move(recorder).finish(), hardware.devices()).op_devices, (std::vector<size_t>{1, 1}));
}

}  // namespace
}  // namespace puna::testing
