#include <set>

#include <fmt/format.h>

#include "backends/op_harness.h"
#include "cluster/job.h"
#include "models/fixture_logits.h"

namespace puna::testing {
namespace {

using cluster::SplitMode;

constexpr size_t prefill = 45;
constexpr DecoderLimits limits{.context = 70, .batch_tokens = 70};

/// Of a prompt, of single steps, and of the head if there is one.
std::vector<float> logits_of(Decoder& decoder) {
  std::vector<Token> tokens = random_tokens(limits.context, 1);
  if (const std::optional<Token> start = decoder.reply_start()) tokens[30] = *start;
  std::vector<float> logits = all_logits(decoder, tokens, prefill);
  if (decoder.has_head()) std::ranges::copy(head_logits(decoder, tokens), std::back_inserter(logits));
  return logits;
}

std::vector<float> logits_alone(const std::string& model, CacheTypes types = {}) {
  const std::unique_ptr<Device> cpu = make_cpu_device({.threads = 1});
  Decoder decoder(record_model(open_tiny_model(model), limits.context, types, true), std::array{cpu.get()}, limits);
  return logits_of(decoder);
}

std::vector<float> split_logits(const std::string& model, const JobOptions& options, CacheTypes types = {}) {
  SplitJob job(model, options);
  return logits_of(job.load({.limits = limits, .cache_types = types, .wants_head = true}));
}

// These fixtures have only two parts, or two heads.
const std::set<std::string> two_stages = {"deepseek32",   "deepseek32-head", "deepseek4-head", "gemma4",
                                          "glm4moe-head", "hy-v4-head",      "t5-exact"};
const std::set<std::string> two_heads = {"gpt2", "qwen2", "rwkv6", "rwkv7"};

class EachSplit : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Each, EachSplit, ::testing::ValuesIn(fixture_names()), name_of_model);

TEST_P(EachSplit, ByLayerGivesTheSameBits) {
  const std::vector<float> expected = logits_alone(GetParam());
  EXPECT_TRUE(split_logits(GetParam(), {SplitMode::layer, {1, 1}}) == expected);
  if (two_stages.contains(GetParam())) return;
  EXPECT_TRUE(split_logits(GetParam(), {SplitMode::layer, {1, 1, 1}}) == expected);
}

/// A sum in another order changes the last bit, which can change the rounding of a key to F16.
TEST_P(EachSplit, ByTensorIsWithinRounding) {
  const std::vector<float> expected = logits_alone(GetParam());
  for (const std::vector<double>& proportions : {std::vector<double>{1, 1}, {1, 1, 1}, {1, 3}}) {
    if (proportions.size() > 2 && two_heads.contains(GetParam())) continue;
    EXPECT_LE(relative_error({split_logits(GetParam(), {SplitMode::tensor, proportions})}, {expected}), 1e-3)
        << fmt::format("{}", fmt::join(proportions, ","));
  }
}

class QuantizedSplit : public EachSplit {};
INSTANTIATE_TEST_SUITE_P(Each, QuantizedSplit,
                         ::testing::Values("tiny:Q4_K_M", "tiny:Q8_0", "tiny:IQ4_XS", "tiny-moe:Q4_K_M"),
                         name_of_model);

/// The inputs of a product are rounded to bytes, so a last bit can grow to the size of that rounding, but no more.
TEST_P(QuantizedSplit, DiffersLessThanTheCpuDoesFromTheReference) {
  const CacheTypes types{CacheType::q8_0, CacheType::q8_0};
  const std::vector<float> expected = logits_alone(GetParam(), types);
  EXPECT_TRUE(split_logits(GetParam(), {SplitMode::layer, {1, 1, 1}}, types) == expected);
  const std::unique_ptr<Device> reference = make_reference_device();
  Decoder exact(record_model(open_tiny_model(GetParam()), limits.context, types), std::array{reference.get()}, limits);
  const double rounding = relative_error({expected}, {logits_of(exact)});
  for (const std::vector<double>& proportions : {std::vector<double>{1, 1}, {1, 1, 1}})
    EXPECT_LE(relative_error({split_logits(GetParam(), {SplitMode::tensor, proportions}, types)}, {expected}),
              rounding);
}

double multiplied_bytes(const Program& program) {
  std::set<Weight> weights;
  for (const Op& op : program.ops) {
    if (!std::holds_alternative<Embed>(op))
      std::ranges::copy(operands(op).weights, std::inserter(weights, weights.end()));
  }
  double bytes = 0;
  for (const Weight& weight : weights) bytes += static_cast<double>(weight->bytes());
  return bytes;
}

/// Nothing is loaded, so the shapes can be those of real models. Half a layer of the second is 4% of it.
TEST(Shares, HoldTheirProportionOfTheBytes) {
  for (const char* model : {"llama-8b:Q4_K_M", "moe-8b:Q4_K_M"}) {
    const Program whole = record_model(synthetic_model(model), 512);
    for (const auto share : {cluster::share_by_layer, cluster::share_by_tensor}) {
      for (const std::vector<double>& proportions : {std::vector{0.5, 0.5}, {0.25, 0.75}, {0.5, 0.25, 0.25}}) {
        for (size_t member = 0; member < proportions.size(); ++member) {
          EXPECT_NEAR(multiplied_bytes(share(whole, {proportions, "ranks"}, member)) / multiplied_bytes(whole),
                      proportions[member], 0.04)
              << model << " " << member;
        }
      }
    }
  }
}

std::string refusal(const std::string& model, const JobOptions& options) {
  try {
    split_logits(model, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Refusal, NamesTheMostRanksThatAModelCanUse) {
  EXPECT_NE(refusal("llama", {SplitMode::layer, std::vector(4, 1.0)}).find("at most 3 ranks, not 4"),
            std::string::npos);
  EXPECT_NE(refusal("llama", {SplitMode::tensor, std::vector(9, 1.0)}).find("at most"), std::string::npos);
}

TEST(Refusal, FindsAnotherModelOfTheSameShape) {
  EXPECT_NE(refusal("tiny:Q8_0", {.last_model = "tiny:Q4_0"}).find("has another model"), std::string::npos);
  EXPECT_NE(refusal("llama", {.last_model = "llama-linear"}).find("has another model"), std::string::npos);
}

TEST(Refusal, GivesTheReasonOfARankThatCannotOpenItsFile) {
  EXPECT_NE(refusal("llama", {.last_model = "absent"}).find("absent"), std::string::npos);
}

}  // namespace
}  // namespace puna::testing
