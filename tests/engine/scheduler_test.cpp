#include "engine/crowd.h"

namespace puna::testing {
namespace {

class EachState : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Scheduler, EachState, ::testing::Values("llama", "gemma3", "mistral", "mamba2"),
                         name_of_model);

TEST_P(EachState, GivesTheSameBitsInACrowdFromTheCacheAndAfterPauses) {
  const CacheTypes types = GetParam() == "mistral" ? CacheTypes{CacheType::q8_0, CacheType::q4_0} : CacheTypes();
  Rig alone(GetParam(), {.types = types});
  Rig crowded(GetParam(), {.concurrency = 6, .pool_tokens = Rig::context, .types = types});
  expect_the_same_bits_in_a_crowd(alone, crowded);
}

TEST_P(EachState, ComputesAPromptOnceForAllWhoAskTogether) {
  Rig rig(GetParam());
  const std::vector<Token> prompt = random_tokens(130, 1);
  const std::array jobs = {rig.submit(prompt, 5), rig.submit(prompt, 5), rig.submit(prompt, 5)};
  rig->run_until_idle();
  EXPECT_EQ(jobs[1]->cached, 129);
  EXPECT_EQ(jobs[2]->cached, 129);
  EXPECT_TRUE(jobs[2]->logits == jobs[0]->logits);
}

TEST_P(EachState, LearnsWherePromptsPart) {
  Rig rig(GetParam());
  std::vector<size_t> cached;
  for (const Token branch : {100, 30, 200, 7}) {
    std::vector<Token> prompt = random_tokens(90, 1);
    prompt.resize(branch == 100 ? 92 : 190, branch);
    cached.push_back(rig.run(prompt)->cached);
  }
  EXPECT_EQ(cached[2], 90);
  EXPECT_EQ(cached[3], 90);
}

TEST(PrefixTree, ErasesAConversationWithWhatFollowedIt) {
  Rig rig("llama");
  const std::vector<Token> prompt = random_tokens(50, 1);
  rig.run(prompt, 40);
  rig.run(random_tokens(50, 2));
  rig->prefixes().erase(prompt);
  EXPECT_FALSE(rig->prefixes().find(prompt));
  EXPECT_EQ(rig->prefixes().size(), 1);
}

TEST(Scheduler, FinishesTwoJobsThatFitThePoolOnlyAlone) {
  Rig rig("llama", {.pool_tokens = Rig::context});
  const std::array jobs = {rig.submit(random_tokens(20, 1), 290), rig.submit(random_tokens(20, 2), 290)};
  rig->run_until_idle();
  EXPECT_EQ(rig->status().pauses, 1);
  EXPECT_TRUE(jobs[0]->logits == rig.logits_alone(random_tokens(20, 1), 290));
  EXPECT_TRUE(jobs[1]->logits == rig.logits_alone(random_tokens(20, 2), 290));
}

TEST(Scheduler, LetsRepliesAndShortPromptsPassALongOne) {
  Rig rig("llama");
  const auto talker = rig.submit({1, 2}, 100);
  rig->step();
  const auto reader = rig.submit(random_tokens(300, 1), 1);
  const auto latecomer = rig.submit(random_tokens(10, 2), 1);
  rig->step();
  rig->step();
  EXPECT_EQ(talker->tokens.size(), 3);
  EXPECT_TRUE(latecomer->ending);
  EXPECT_FALSE(reader->ending);
}

TEST(Scheduler, GivesAHeldJobsPlaceToAnotherAndDropsCancelledOnes) {
  Rig rig("llama", {.concurrency = 1});
  const std::array jobs = {rig.submit({1}, 50), rig.submit({2}, 50), rig.submit({3}, 50)};
  rig->step();
  jobs[0]->control->is_held = true;
  jobs[1]->control->is_cancelled = true;
  rig->run_until_idle();
  EXPECT_EQ(jobs[0]->tokens.size(), 1);
  EXPECT_TRUE(jobs[1]->ending && jobs[1]->tokens.empty());
  EXPECT_EQ(jobs[2]->tokens.size(), 50);
  jobs[0]->control->is_held = false;
  rig->run_until_idle();
  EXPECT_EQ(jobs[0]->tokens.size(), 50);
}

TEST(Scheduler, LetsARequestPassAnotherOnesManyJobs) {
  Rig rig("llama", {.concurrency = 2});
  const auto shared = std::make_shared<JobControl>();
  const auto many = std::make_shared<Recording>();
  for (Token token = 0; token < 20; ++token) rig->submit({.tokens = {token}, .listener = many, .control = shared});
  const auto latecomer = rig.submit({1}, 1);
  rig->step();
  EXPECT_TRUE(latecomer->ending);
}

TEST(Scheduler, KeepsAFailureToItsOwnJob) {
  Rig rig("llama");
  const std::array jobs = {rig.submit({1}, 5), rig.submit({2}, 5)};
  jobs[0]->fails = true;
  rig->run_until_idle();
  EXPECT_TRUE(jobs[0]->ending.value().failure);
  EXPECT_TRUE(jobs[1]->logits == rig.logits_alone({2}, 5));
}

TEST(PrefixTree, EvictsTheLeastRecentlyUsedFromItsEnd) {
  Rig rig("llama", {.pool_tokens = 16 * page_tokens});
  const std::array prompts = {random_tokens(224, 1), random_tokens(224, 2), random_tokens(128, 3)};
  for (const size_t index : {0, 1, 0, 2}) rig.run(prompts[index]);
  EXPECT_EQ(rig->prefixes().find(prompts[0]).value().length(), 224);
  EXPECT_EQ(rig->prefixes().find(prompts[1]).value().length(), 96);
}

TEST(PrefixTree, StaysWithinItsBytes) {
  constexpr size_t limit = 100'000;
  Rig rig("llama", {.cache_bytes = limit});
  for (unsigned seed = 1; seed < 8; ++seed) {
    rig.run(random_tokens(100, seed));
    EXPECT_LE(rig->status().pool_bytes, limit);
  }
  EXPECT_EQ(rig.run(random_tokens(100, 7))->cached, 99);
}

}  // namespace
}  // namespace puna::testing
