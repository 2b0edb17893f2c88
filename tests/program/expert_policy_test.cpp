#include "program/expert_policy.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "program/expert_speeds.h"
#include "support/support.h"

namespace puna::testing {
namespace {

using Choices = std::vector<int32_t>;
using Costs = ExpertPolicy::Costs;
using FixedShare = ExpertPolicy::FixedShare;

ExpertPolicy one_layer(size_t slots) { return {std::array{size_t{64}}, slots}; }

void repeat(ExpertPolicy& policy, size_t steps, const Choices& choices,
            const ExpertPolicy::Rule& rule = FixedShare{0}) {
  for (size_t step = 0; step < steps; ++step) policy.decide(0, choices, rule);
}

TEST(ExpertPolicy, FillsFreeSlotsWhateverTheShareAndCountsAnExpertOnce) {
  ExpertPolicy policy = one_layer(3);
  EXPECT_EQ(policy.decide(0, Choices{5, 9, 5, -1}, FixedShare{1}).uploads.size(), 2);
  const ExpertPolicy::Decision next = policy.decide(0, Choices{9, 9, 1, 2, 2}, FixedShare{1});
  EXPECT_EQ(next.hits, 1);
  EXPECT_EQ(next.uploads.size(), 1);
  EXPECT_EQ(next.left_to_host, 1);
}

TEST(ExpertPolicy, KeepsAnExpertThatIsOftenUsedThroughARunOfOthers) {
  ExpertPolicy policy = one_layer(2);
  repeat(policy, 10, {0});
  for (int32_t other = 1; other < 20; ++other) repeat(policy, 1, {other});
  EXPECT_TRUE(policy.holds(0, 0));
  EXPECT_TRUE(policy.holds(0, 19));
}

/// It takes more steps than a score could grow for without being scaled back.
TEST(ExpertPolicy, ForgetsWhatWasUsedLongAgo) {
  ExpertPolicy policy = one_layer(2);
  repeat(policy, 40'000, {0});
  repeat(policy, 200, {1});
  repeat(policy, 1, {2});
  EXPECT_FALSE(policy.holds(0, 0));
  EXPECT_TRUE(policy.holds(0, 1));
}

TEST(ExpertPolicy, LeavesToTheHostWhatWouldDriveOutAnExpertOfTheSameStep) {
  ExpertPolicy policy = one_layer(2);
  repeat(policy, 1, {0, 1});
  const ExpertPolicy::Decision decision = policy.decide(0, Choices{2, 3, 4, 1}, FixedShare{0});
  EXPECT_EQ(decision.uploads.size(), 1);
  EXPECT_EQ(decision.left_to_host, 2);
  EXPECT_TRUE(policy.holds(0, 1));
}

TEST(ExpertPolicy, LeavesTheGivenShareOfSingleMissesToTheHost) {
  for (const double share : {0.0, 0.25, 0.875, 1.0}) {
    ExpertPolicy policy = one_layer(1);
    repeat(policy, 1, {63});
    size_t left = 0;
    for (int32_t expert = 0; expert < 48; ++expert)
      left += policy.decide(0, Choices{expert}, FixedShare{share}).left_to_host;
    EXPECT_EQ(left, static_cast<size_t>(48 * share));
  }
}

TEST(ExpertPolicy, UploadsTheMostUsedOfTheMisses) {
  ExpertPolicy policy = one_layer(1);
  repeat(policy, 1, {0});
  repeat(policy, 3, {7}, FixedShare{1});
  repeat(policy, 1, {6, 7}, FixedShare{0.5});
  EXPECT_TRUE(policy.holds(0, 7));
}

TEST(ExpertPolicy, SharesMissesOutSoThatTheHostAndTheBusFinishTogether) {
  const auto uploads = [](const Costs& costs) {
    ExpertPolicy policy = one_layer(8);
    repeat(policy, 1, {0, 1, 2, 3, 4, 5, 6, 7});
    return policy.decide(0, Choices{8, 9, 10, 11, 12, 13, 14, 15}, costs).uploads.size();
  };
  EXPECT_EQ(uploads({.compute = 1, .upload = 1}), 4);
  EXPECT_EQ(uploads({.compute = 1, .upload = 3}), 2);
  EXPECT_EQ(uploads({.compute = 1, .upload = 20}), 0);
  EXPECT_EQ(uploads({.compute = 20, .upload = 1}), 8);
  EXPECT_EQ(uploads({.compute = 1, .upload = 3, .staging = 2}), 0);
}

TEST(ExpertPolicy, PaysForASlowUploadOnceAnExpertHasProvedItself) {
  ExpertPolicy policy = one_layer(1);
  const Costs slow{.compute = 1, .upload = 5};
  repeat(policy, 1, {0});
  repeat(policy, 2, {1}, slow);
  EXPECT_FALSE(policy.holds(0, 1));
  repeat(policy, 30, {1}, slow);
  EXPECT_TRUE(policy.holds(0, 1));
}

TEST(ExpertPolicy, GrowsOnceTheHostHasSpentTheTimeOfAnUpload) {
  const auto turns_on_host = [](const Costs& costs) {
    ExpertPolicy policy = one_layer(8);
    size_t turns = 0;
    while (policy.decide(0, Choices{1}, FixedShare{0}, costs).left_to_host > 0) ++turns;
    return turns;
  };
  EXPECT_EQ(turns_on_host({.compute = 2, .upload = 1}), 0);
  EXPECT_EQ(turns_on_host({.compute = 1, .upload = 8}), 7);
  EXPECT_EQ(turns_on_host({.compute = 1, .upload = 500}), 499);
}

TEST(ExpertPolicy, GrowsAtOnceByWhatTheBusCarriesWhileTheHostComputes) {
  const Costs costs{.compute = 1, .upload = 3};
  EXPECT_EQ(one_layer(8).decide(0, Choices{0, 1, 2, 3, 4, 5, 6, 7}, costs, costs).uploads.size(), 2);
}

/// Its score stays too low to drive another expert out.
TEST(ExpertPolicy, GrowsForAnExpertThatComesSeldomButKeepsComing) {
  ExpertPolicy policy = one_layer(8);
  const Costs slow{.compute = 1, .upload = 8, .staging = 8};
  for (size_t round = 0; round < 8; ++round) {
    EXPECT_FALSE(policy.holds(0, 1));
    policy.decide(0, Choices{1}, slow, slow);
    repeat(policy, 200, {0});
  }
  EXPECT_TRUE(policy.holds(0, 1));
}

TEST(ExpertPolicy, UsesAddedSlotsBeforeAnyExpertMakesWay) {
  ExpertPolicy policy = one_layer(1);
  repeat(policy, 1, {0});
  EXPECT_TRUE(policy.is_full());
  policy.add_slots(2);
  repeat(policy, 1, {1});
  EXPECT_TRUE(policy.holds(0, 0) && policy.holds(0, 1) && !policy.is_full());
}

TEST(ExpertPolicy, HoldsExactlyWhatItsUploadsHavePutInTheSlots) {
  const std::vector<size_t> experts = {5, 12, 9};
  std::minstd_rand random;
  for (const size_t slots : {0, 1, 4, 13, 26}) {
    ExpertPolicy policy(experts, slots);
    std::map<size_t, std::pair<size_t, size_t>> tenants;
    for (size_t turn = 0; turn < 900; ++turn) {
      if (turn % 200 == 199) {
        policy.empty_slots();
        tenants.clear();
      }
      const size_t layer = turn % experts.size();
      Choices choices(1 + random() % 6);
      for (int32_t& choice : choices) choice = static_cast<int32_t>(random() % experts[layer]);
      const std::array<ExpertPolicy::Rule, 3> rules = {FixedShare{0}, FixedShare{0.6}, Costs{1, 2}};
      const std::optional<Costs> growth = random() % 2 == 0 ? std::optional(Costs{1, 5}) : std::nullopt;
      const ExpertPolicy::Decision decision = policy.decide(layer, choices, rules[random() % rules.size()], growth);
      for (const auto& [expert, slot] : decision.uploads) {
        ASSERT_LT(slot, slots);
        tenants[slot] = {layer, expert};
      }
      std::set<size_t> held;
      for (const auto& [slot, tenant] : tenants) {
        if (tenant.first == layer) held.insert(tenant.second);
      }
      for (size_t expert = 0; expert < experts[layer]; ++expert)
        ASSERT_EQ(policy.holds(layer, expert), held.contains(expert));
      const std::set<size_t> chosen(choices.begin(), choices.end());
      const auto found =
          static_cast<size_t>(std::ranges::count_if(chosen, [&](size_t one) { return held.contains(one); }));
      ASSERT_EQ(decision.hits + decision.uploads.size(), found);
      ASSERT_EQ(decision.left_to_host, chosen.size() - found);
    }
  }
}

TEST(ExpertSpeeds, AreByTheByteAndIgnoreAnOutlier) {
  ExpertSpeeds speeds;
  for (const double seconds : {900, 4, 4, 4, 900, 4, 4}) {
    speeds.add_compute(8, Seconds(seconds));
    speeds.add_upload(2, Seconds(seconds / 4), Seconds(seconds));
  }
  const Costs costs = speeds.costs(16);
  EXPECT_EQ(costs.compute, 8);
  EXPECT_EQ(costs.upload, 32);
  EXPECT_EQ(costs.staging, 8);
}

TEST(ExpertSpeeds, TimeFewUploadsButNeverTrustAnOldTime) {
  ExpertSpeeds speeds;
  size_t timed = 0;
  for (; speeds.wants_upload_timed(); ++timed) speeds.add_upload(1, Seconds(1), Seconds(1000));
  EXPECT_EQ(timed, 7);
  for (size_t layer = 0; layer < 300; ++layer) speeds.add_compute(1, Seconds(1));
  EXPECT_TRUE(speeds.wants_upload_timed());
  EXPECT_EQ(speeds.costs(1).upload, 1000);
  for (size_t layer = 0; layer < 1000; ++layer) speeds.add_compute(1, Seconds(1));
  EXPECT_EQ(speeds.costs(1).upload, 0);
}

TEST(ExpertSpeeds, TrustNeitherAFirstNorAnOldTimeOfTheHost) {
  ExpertSpeeds speeds;
  size_t timed = 0;
  for (; speeds.costs(1).compute == 0; ++timed) speeds.add_compute(1, Seconds(timed == 0 ? 1000 : 1));
  EXPECT_EQ(timed, 7);
  EXPECT_EQ(speeds.costs(1).compute, 1);
  for (size_t layer = 0; layer < 2000; ++layer) speeds.skip_compute();
  EXPECT_EQ(speeds.costs(1).compute, 0);
  speeds.add_compute(1, Seconds(1));
  EXPECT_EQ(speeds.costs(1).compute, 1);
}

}  // namespace
}  // namespace puna::testing
