#version 460
// A thread for each column of each sequence, which walks its tokens.
#define ARGUMENTS ConvolveArguments
#include "common.glsl"
#include "activations.glsl"
#include "stream.glsl"

layout(constant_id = 1) const uint taps = 4;
layout(constant_id = 2) const uint activation = 0;

void work() {
  const uint column = group().x * threads + thread();
  const uint first = first_row_of(group().y, given.rows);
  const uint end = first_row_of(group().y + 1, given.rows);
  if (column >= given.width || first == end) return;
  FloatResults state = FloatResults(block_of(group().y, 0));
  const bool is_new = place_of(first).index == 0;
  float weights[taps];
  float window[taps];
  [[unroll]] for (uint tap = 0; tap < taps; ++tap) {
    weights[tap] = Floats(given.weight).at[column * taps + tap];
    window[tap] = is_new || tap == 0 ? 0 : state.at[(tap - 1) * given.width + column];
  }
  for (uint row = first; row < end; ++row) {
    float sum = or_zero(given.bias, column);
    [[unroll]] for (uint tap = 0; tap < taps; ++tap) {
      window[tap] =
          tap + 1 < taps ? window[min(tap + 1, taps - 1)] : Floats(given.source).at[row * given.width + column];
      sum += weights[tap] * window[tap];
    }
    FloatResults(given.result).at[row * given.width + column] = activate(activation, sum);
  }
  [[unroll]] for (uint tap = 1; tap < taps; ++tap)
    state.at[(tap - 1) * given.width + column] = window[tap];
}
