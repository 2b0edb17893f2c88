#version 460
// Adds up a token's experts, in the order of its choices.
#define ARGUMENTS SumExpertsArguments
#include "common.glsl"

void work() {
  const uint index = element();
  if (index >= given.count) return;
  const uint first = index / given.width * given.choices;
  float sum = or_zero(given.residual, index);
  for (uint item = first; item < first + given.choices; ++item) {
    if (Words(given.chosen).at[item] - given.first_expert >= given.experts) continue;
    sum += Floats(given.shares).at[item] * Floats(given.parts).at[item * given.width + index % given.width];
  }
  FloatResults(given.result).at[index] = sum;
}
