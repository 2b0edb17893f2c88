#pragma once

#include "engine/rig.h"

namespace puna::testing {

/// Related prompts arrive, stall and leave at random, in a pool that is too small for them.
inline void expect_the_same_bits_in_a_crowd(Rig& alone, Rig& crowded) {
  std::mt19937 random(3);
  std::vector<std::vector<Token>> prompts = {random_tokens(150, 1)};
  std::vector<std::shared_ptr<Recording>> jobs;
  std::vector<std::vector<float>> expected;
  for (size_t index = 0; index < 40; ++index) {
    std::vector<Token> prompt = prompts[random() % prompts.size()];
    if (random() % 3 != 0) {
      prompt.resize(std::min<size_t>(prompt.size(), random() % 160));
      for (const Token token : random_tokens(1 + random() % 40, random())) prompt.push_back(token);
    }
    const size_t length = 1 + random() % 100;
    const Wanted wanted = index % 7 == 0 ? Wanted::all : Wanted::last;
    expected.push_back(alone.logits_alone(prompt, length, wanted));
    jobs.push_back(crowded.submit(prompts.emplace_back(prompt), length, {.wanted = wanted}));
    for (size_t steps = random() % 60; steps > 0; --steps) crowded->step();
    JobControl& control = *jobs[jobs.size() - 1 - random() % std::min<size_t>(jobs.size(), 8)]->control;
    (random() % 4 == 0 ? control.is_cancelled : control.is_held) = random() % 2 == 0;
  }
  for (const auto& job : jobs) job->control->is_held = false;
  crowded->run_until_idle();

  size_t cached = 0;
  for (size_t index = 0; index < jobs.size(); ++index) {
    ASSERT_TRUE(jobs[index]->ending && !jobs[index]->ending->failure) << index;
    if (jobs[index]->control->is_cancelled) expected[index].resize(jobs[index]->logits.size());
    EXPECT_TRUE(jobs[index]->logits == expected[index]) << index;
    cached += jobs[index]->cached;
  }
  EXPECT_GT(cached, 0);
  EXPECT_GT(crowded->status().pauses, 0);
  while (crowded->prefixes().evict()) {
  }
  EXPECT_EQ(crowded->status().pool_bytes, 0);
}

}  // namespace puna::testing
