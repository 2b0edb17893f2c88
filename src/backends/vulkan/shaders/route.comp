#version 460
// A workgroup for each token. An expert's rank is the number of those that beat it.
#define ARGUMENTS RouteArguments
#include "common.glsl"
#include "activations.glsl"

const uint softmax_scores = 0, sigmoid_scores = 1;

shared float scores[most_experts];
shared uint merits[most_experts];
shared uint group_merits[threads];
shared uint chosen[threads];

/// Whole numbers in the order of the floats, so that even NaN has a rank. 0 is left for an expert that takes no part.
uint ordered(float merit) {
  const uint bits = floatBitsToUint(merit == 0 ? 0 : merit);
  return max(bits >> 31 == 0 ? bits | 0x80000000u : ~bits, 1);
}

float unordered(uint merit) { return uintBitsToFloat(merit >> 31 == 1 ? merit & 0x7fffffffu : ~merit); }

void score() {
  Floats logits = Floats(advance(given.logits, group().x, 4 * given.experts));
  float highest = -3e38;
  for (uint expert = thread(); expert < given.experts; expert += threads) highest = max(highest, logits.at[expert]);
  highest = largest_of_all(highest);
  float total = 0;
  for (uint expert = thread(); expert < given.experts; expert += threads) total += exp(logits.at[expert] - highest);
  total = sum_of_all(total);
  for (uint expert = thread(); expert < given.experts; expert += threads) {
    const float logit = logits.at[expert];
    const float own = given.scores == softmax_scores   ? exp(logit - highest) / total
                      : given.scores == sigmoid_scores ? sigmoid(logit)
                                                       : sqrt(softplus(logit));
    scores[expert] = own;
    merits[expert] = ordered(given.scores == softmax_scores ? logit : own + or_zero(given.bias, expert));
  }
  barrier();
}

void keep_best_groups() {
  const uint size = given.experts / given.groups;
  const uint own = thread();
  if (own < given.groups) {
    uint best = 0;
    uint second = 0;
    for (uint expert = own * size; expert < (own + 1) * size; ++expert) {
      second = max(second, min(best, merits[expert]));
      best = max(best, merits[expert]);
    }
    group_merits[own] = given.scores == softmax_scores ? best : ordered(unordered(best) + unordered(second));
  }
  barrier();
  if (own < given.groups) {
    uint rank = 0;
    for (uint other = 0; other < given.groups; ++other)
      rank +=
          uint(group_merits[other] > group_merits[own] || (group_merits[other] == group_merits[own] && other < own));
    for (uint expert = own * size; rank >= given.used_groups && expert < (own + 1) * size; ++expert) merits[expert] = 0;
  }
  barrier();
}

void work() {
  score();
  if (given.groups > 1) keep_best_groups();
  for (uint expert = thread(); expert < given.experts; expert += threads) {
    const uint own = merits[expert];
    uint rank = 0;
    for (uint other = 0; other < given.experts && rank < given.count; ++other)
      rank += uint(merits[other] > own || (merits[other] == own && other < expert));
    if (rank < given.count) chosen[rank] = expert;
  }
  barrier();
  const uint index = group().x * given.count + thread();
  const bool is_own = thread() < given.count;
  uint expert = is_own ? chosen[thread()] : 0;
  if (is_own && is_given(given.forced)) {
    const float forced = Floats(given.forced).at[index];
    expert = forced >= 0 && forced < given.experts ? min(uint(forced), given.experts - 1) : 0;
  }
  const float total = sum_of_all(is_own ? scores[expert] : 0) + 1e-20;
  if (!is_own) return;
  WordResults(given.choices).at[index] = expert;
  FloatResults(given.shares).at[index] = given.scale * scores[expert] / (given.normalizes != 0 ? total : 1);
}
