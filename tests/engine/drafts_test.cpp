#include "engine/rig.h"
#include "models/fixture_logits.h"

namespace puna::testing {
namespace {

class Drafts : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Each, Drafts, ::testing::Values("llama", "gemma3", "mamba2"), name_of_model);

/// Drafts that are right for a while and then wrong, in a crowd whose pool is often full.
TEST_P(Drafts, ChangeNoLogit) {
  Rig alone(GetParam());
  for (const size_t most : {1, 4, 16}) {
    Rig drafting(GetParam(),
                 {.pool_tokens = Rig::context, .drafts = {.most = most, .looks_up = false, .weighs_cost = false}});
    std::vector<std::pair<std::shared_ptr<Recording>, std::shared_ptr<Recording>>> runs;
    for (size_t index = 0; index < 6; ++index) {
      const std::vector<Token> prompt = random_tokens(10 + 25 * index, index);
      const size_t length = index == 0 ? Rig::context - prompt.size() : 70;
      const auto& [plain, drafted] = runs.emplace_back(alone.run(prompt, length), drafting.submit(prompt, length));
      drafted->foreseen = plain->tokens;
      for (size_t wrong = index; wrong < length; wrong += 7 + index) drafted->foreseen[wrong] ^= 1;
    }
    drafting->run_until_idle();
    for (const auto& [plain, drafted] : runs) {
      EXPECT_TRUE(drafted->logits == plain->logits);
      EXPECT_GT(drafted->ending->accepted_tokens, 0);
    }
    EXPECT_GT(runs[0].second->ending->drafted_tokens, runs[0].second->ending->accepted_tokens);
    while (drafting->prefixes().evict()) {
    }
    EXPECT_EQ(drafting->status().pool_bytes, 0);
  }
}

TEST_P(Drafts, OfTheSameModelAreAllRightAndSaveSteps) {
  Rig small(GetParam());
  Rig drafting(GetParam(),
               {.drafts = {.most = 4, .looks_up = false, .weighs_cost = false, .model = &small->decoder()}});
  const std::vector<Token> prompt = random_tokens(100, 1);
  const auto other = drafting.submit(random_tokens(5, 2), 50);
  const auto job = drafting.run(prompt, 101);
  EXPECT_TRUE(job->logits == Rig(GetParam()).logits_alone(prompt, 101));
  EXPECT_GE(job->ending->accepted_tokens, 75);
  EXPECT_EQ(job->ending->accepted_tokens, job->ending->drafted_tokens);
  EXPECT_EQ(other->ending->accepted_tokens, other->ending->drafted_tokens);
  EXPECT_LT(drafting->status().steps, 32);
}

class HeadDrafts : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Each, HeadDrafts,
                         ::testing::Values("deepseek2-head", "deepseek4-head", "hy-v4-head", "qwen35-head"),
                         name_of_model);

/// Random weights guess nothing, so the drafts are scripted: right for a while, and then wrong.
TEST_P(HeadDrafts, ChangeNoLogitAndSeeTheWholeTextInACrowdAndFromTheCache) {
  constexpr size_t length = 60;
  std::vector<Token> tokens = random_tokens(100, 1);
  const std::vector<Token> prompt = tokens;
  const auto alone = Rig(GetParam()).run(prompt, length);
  tokens.insert(tokens.end(), alone->tokens.begin(), alone->tokens.end());
  const std::unique_ptr<Device> device = make_cpu_device({.threads = 1});
  Decoder whole(record_model(open_fixture(GetParam()), Rig::context, {}, true), std::array{device.get()},
                {.context = Rig::context});
  const std::vector<float> expected = head_logits(whole, tokens);

  Rig drafting(GetParam(), {.pool_tokens = 2 * Rig::context,
                            .drafts = {.most = 4, .looks_up = false, .weighs_cost = false},
                            .drafts_by_head = true});
  for (const bool is_cached : {false, true}) {
    drafting.submit(random_tokens(41, is_cached ? 2 : 3), length);
    const auto job = drafting.submit(prompt, length);
    job->guessed = alone->tokens;
    for (size_t wrong = 7; wrong < length; wrong += 9) job->guessed[wrong] ^= 1;
    drafting->run_until_idle();
    EXPECT_TRUE(job->logits == alone->logits);
    EXPECT_EQ(job->cached > 0, is_cached);
    EXPECT_GT(job->ending->accepted_tokens, length / 2);
    EXPECT_GT(job->first_guesses.size(), 10);
    for (const auto& [done, logits] : job->first_guesses) {
      const size_t row = prompt.size() + done - 2;
      EXPECT_TRUE(std::ranges::equal(logits, std::span(expected).subspan(row * logits.size(), logits.size()))) << done;
    }
  }
  while (drafting->prefixes().evict()) {
  }
  EXPECT_EQ(drafting->status().pool_bytes, 0);
}

class EachModel : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Each, EachModel, ::testing::ValuesIn(fixture_names()), name_of_model);

TEST_P(EachModel, GivesTheSameBitsInACrowdWithDraftsAndFromACachedPrefix) {
  constexpr size_t length = 12;
  const std::vector<Token> prompt = random_tokens(70, 1);
  const auto alone = Rig(GetParam()).run(prompt, length);
  Rig busy(GetParam(), {.drafts = {.most = 4, .looks_up = false, .weighs_cost = false}});
  for (const bool is_cached : {false, true}) {
    busy.submit(random_tokens(41, is_cached ? 2 : 3), length);
    const auto job = busy.submit(prompt, length);
    job->foreseen = alone->tokens;
    job->foreseen[3] ^= 1;
    busy->run_until_idle();
    EXPECT_TRUE(job->logits == alone->logits);
    EXPECT_GT(job->ending->drafted_tokens, job->ending->accepted_tokens);
    EXPECT_EQ(job->cached, is_cached ? prompt.size() - 1 : 0);
  }
}

TEST(Lookup, ContinuesTheLongestMatchAndLearnsWhatToTrust) {
  std::vector<Token> tokens = {1, 2, 3, 4, 5, 9, 2, 3, 7, 8, 1, 2, 3};
  Lookup lookup;
  lookup.follow(tokens);
  EXPECT_EQ(lookup.guess(tokens, {}), 4);
  EXPECT_EQ(lookup.guess(tokens, std::vector{4}), 5);

  // A pair comes again and again, each time before another token.
  for (Token next = 100; next < 130; ++next) {
    tokens.insert(tokens.end(), {next, 50, 51});
    lookup.follow(tokens);
  }
  ASSERT_TRUE(lookup.has_guess());
  EXPECT_LT(lookup.probability(0), 0.01);
  EXPECT_GT(lookup.probability(30), 0.8);
}

TEST(StepCost, FindsTheCostOfARow) {
  for (const double row : {0.0005, 0.004}) {
    StepCost cost;
    for (size_t step = 0; step < 300; ++step)
      cost.add(1 + step % 8, Seconds(0.01 + row * static_cast<double>(1 + step % 8)));
    EXPECT_NEAR(cost.of_row(), row, row / 10);
    EXPECT_NEAR(cost.of_step(1), 0.01 + row, 0.001);
  }
}

}  // namespace
}  // namespace puna::testing
