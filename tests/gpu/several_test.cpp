#include "engine/offload.h"
#include "engine/tiny_models.h"
#include "gpu/tested_gpus.h"
#include "models/fixture_logits.h"
#include "models/model.h"
#include "runtime/team.h"

namespace puna::testing {
namespace {

using cluster::SplitMode;

constexpr DecoderLimits limits{.context = 40, .batch_tokens = 12};

/// Three steps of a prompt, of which a layer split has two under way at once, and then single tokens.
std::vector<float> logits_on(Team& team, const std::string& name, const Loading& loading = {.limits = limits}) {
  const Checkpoint checkpoint = open_tiny_model(name);
  const Recordable model{&checkpoint};
  const std::unique_ptr<Decoder> decoder =
      team.load(model, model.record(loading), loading, [](const Plan& /*plan*/) {});
  EXPECT_EQ(decoder->limits().context < loading.limits.context, loading.least_context > 0);
  const std::vector<Token> tokens = random_tokens(limits.context, 1);
  Sequence sequence = decoder->new_sequence();
  std::vector<float> all;
  for (size_t count = 3 * limits.batch_tokens; sequence.length() < tokens.size(); count = 1) {
    std::ranges::copy(decoder->extend(sequence, std::span(tokens).subspan(sequence.length(), count)),
                      std::back_inserter(all));
  }
  return all;
}

class TwoGpus : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (tested_gpus().size() < 2) GTEST_SKIP() << "it takes two cards";
  }

  static std::vector<float> split_logits(SplitMode mode, const OffloadOptions& offload = {}) {
    const std::vector<std::string> names = {tested_gpus()[0]->name(), tested_gpus()[1]->name()};
    Team team({.cpu = {.threads = 1}, .gpus = names, .offload = offload, .split = {.mode = mode}});
    std::vector<float> logits = logits_on(team, GetParam());
    EXPECT_EQ(team.gpus(), names);
    return logits;
  }
};

TEST_P(TwoGpus, MatchTheCpu) {
  Team cpu({.cpu = {.threads = 1}, .gpus = std::vector<std::string>()});
  const std::vector<float> expected = logits_on(cpu, GetParam());
  for (const SplitMode mode : {SplitMode::layer, SplitMode::tensor}) {
    for (const OffloadOptions& offload : {OffloadOptions{}, {.layers = 2, .host_expert_layers = 9}})
      EXPECT_LE(relative_error({split_logits(mode, offload)}, {expected}), 0.02) << static_cast<int>(mode);
  }
}

TEST_P(TwoGpus, ByLayerGiveTheBitsOfOne) {
  Team one(on_gpu());
  EXPECT_TRUE(split_logits(SplitMode::layer) == logits_on(one, GetParam()));
}

/// A context that shrinks makes each member cut the model a second time.
TEST_P(TwoGpus, AgreeOnTheirLayersWhenTheContextShrinks) {
  Team one(on_gpu());
  const std::vector<float> expected = logits_on(one, GetParam());
  const Loading loading{.limits = {.context = 1 << 22, .batch_tokens = limits.batch_tokens}, .least_context = 64};
  for (const double leaders_part : {0.5, 1.0, 2.0}) {
    Team team({.cpu = {.threads = 1},
               .gpus = std::vector{tested_gpus()[0]->name(), tested_gpus()[1]->name()},
               .most_gpu_bytes = 64 << 20,
               .offload = {.layers = count_layers(record_model(open_tiny_model(GetParam()), limits.context))},
               .split = {.proportions = {leaders_part, 1}}});
    EXPECT_LE(relative_error({logits_on(team, GetParam(), loading)}, {expected}), 0.02) << leaders_part;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, TwoGpus, ::testing::Values("llama", "qwen3moe", "qwen35"), name_of_model);

}  // namespace
}  // namespace puna::testing
