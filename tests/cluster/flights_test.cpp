#include "cluster/job.h"
#include "engine/crowd.h"
#include "engine/saved_prefixes.h"

namespace puna::testing {
namespace {

using cluster::SplitMode;

/// A scheduler over a split model.
struct SplitRig {
  SplitRig(const std::string& model, const JobOptions& split, const RigOptions& options = {})
      : job(model, split), rig(job.load({.limits = Rig::limits(options)}), options) {}

  SplitJob job;
  Rig rig;
};

const JobOptions three_stages{SplitMode::layer, {1, 1, 1}};

class Flights : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Each, Flights, ::testing::Values("llama", "gemma3", "qwen3moe", "qwen35", "t5"),
                         name_of_model);

TEST_P(Flights, GiveTheSameBitsInACrowdThatStallsLeavesAndFillsThePool) {
  Rig alone(GetParam());
  SplitRig split(GetParam(), three_stages, {.concurrency = 6, .pool_tokens = Rig::context});
  expect_the_same_bits_in_a_crowd(alone, split.rig);
}

TEST_P(Flights, TakeDrafts) {
  const std::vector<Token> prompt = random_tokens(70, 1);
  const auto alone = Rig(GetParam()).run(prompt, 30);
  SplitRig split(GetParam(), three_stages, {.drafts = {.most = 4, .looks_up = false, .weighs_cost = false}});
  split.rig.submit(random_tokens(41, 2), 30);
  const auto job = split.rig.submit(prompt, 30);
  job->foreseen = alone->tokens;
  job->foreseen[3] ^= 1;
  split.rig->run_until_idle();
  EXPECT_TRUE(job->logits == alone->logits);
  EXPECT_GT(job->ending->accepted_tokens, 0);
}

TEST(Pipeline, SpreadsTheRepliesOverAsManyStepsAsItHasStages) {
  SplitRig split("llama", three_stages, {.concurrency = 6});
  for (unsigned seed = 0; seed < 6; ++seed) split.rig.submit(random_tokens(4, seed), 100);
  for (size_t step = 0; step < 20; ++step) split.rig->step();
  const SchedulerStatus before = split.rig->status();
  for (size_t step = 0; step < 30; ++step) split.rig->step();
  EXPECT_EQ(split.rig->status().steps - before.steps, 30);
  EXPECT_EQ(split.rig->status().chunks - before.chunks, 60);
  split.rig->run_until_idle();
}

TEST(Pipeline, FailsEveryJobWhenAMemberFails) {
  SplitRig split("llama", three_stages);
  std::vector<std::shared_ptr<Recording>> jobs;
  for (unsigned seed = 0; seed < 6; ++seed) jobs.push_back(split.rig.submit(random_tokens(4, seed), 100));
  for (size_t step = 0; step < 10; ++step) split.rig->step();
  split.job.link(1).abandon("a card has gone");
  split.rig->run_until_idle();
  for (const auto& job : jobs) EXPECT_TRUE(job->ending && job->ending->failure);
}

TEST(SplitState, IsSavedAndGivesTheSameBitsAgain) {
  const TemporaryFolder folder;
  const std::vector<Token> prompt = random_tokens(150, 1);
  for (const SplitMode mode : {SplitMode::layer, SplitMode::tensor}) {
    SplitRig first("qwen35", {mode});
    const std::vector<float> expected = first.rig.run(prompt, 10)->logits;
    save_prefixes(first.rig->prefixes().entries(), first.rig->decoder().pool(), 7, folder.path() / "cache");
    SplitRig second("qwen35", {mode});
    load_prefixes(*second.rig, 7, folder.path() / "cache");
    const auto job = second.rig.run(prompt, 10);
    EXPECT_EQ(job->cached, 149);
    EXPECT_TRUE(job->logits == expected);
  }
}

/// The sums of a tensor split are in one order, so they are another model's bits, but always the same ones.
TEST(TensorSplit, GivesItsOwnBitsInAnyCrowd) {
  const JobOptions thirds{SplitMode::tensor, {1, 1, 1}};
  SplitRig alone("qwen3moe", thirds);
  SplitRig crowded("qwen3moe", thirds, {.concurrency = 6, .pool_tokens = Rig::context});
  expect_the_same_bits_in_a_crowd(alone.rig, crowded.rig);
}

}  // namespace
}  // namespace puna::testing
