#version 460
// Joins the parts of attention's splits, and any sink.
#define ARGUMENTS MergeArguments
#include "common.glsl"

void work() {
  if (element() >= given.count) return;
  const uint head = element() / given.size;
  const uint column = element() % given.size;
  const uint stride = given.count / given.size * (given.size + 2);
  Floats parts = Floats(advance(given.parts, head, 4 * (given.size + 2)));
  const float sink = is_given(given.sinks) ? Floats(given.sinks).at[head % given.heads] : -1e30;
  float highest = sink;
  for (uint split = 0; split < given.splits; ++split) highest = max(highest, parts.at[split * stride + given.size]);
  float total = exp(sink - highest);
  float sum = 0;
  for (uint split = 0; split < given.splits; ++split) {
    const float weight = exp(parts.at[split * stride + given.size] - highest);
    total += weight * parts.at[split * stride + given.size + 1];
    sum += weight * parts.at[split * stride + column];
  }
  FloatResults(given.result).at[element()] = sum / total;
  if (column == 0 && is_given(given.log_totals)) FloatResults(given.log_totals).at[head] = highest + log(total);
}
