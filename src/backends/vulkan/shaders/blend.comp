#version 460
// See Blend.
#define ARGUMENTS BlendArguments
#include "common.glsl"

void work() {
  if (element() >= given.count) return;
  const uint row = element() / given.size / given.result_runs;
  const uint to = element() / given.size % given.result_runs;
  float sum = or_zero(given.residual, element());
  for (uint from = row * given.source_runs; from < (row + 1) * given.source_runs; ++from) {
    sum += (given.scale * Floats(given.shares).at[from * given.result_runs + to] + given.offset) *
           Floats(given.source).at[from * given.size + element() % given.size];
  }
  FloatResults(given.result).at[element()] = sum;
}
