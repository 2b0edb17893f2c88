#version 460
// Rotates the last columns of each head, in adjacent pairs.
#define ARGUMENTS RotateArguments
#include "common.glsl"

void work() {
  const uint index = element();
  if (index >= given.count) return;
  float value = Floats(given.source).at[index];
  if (index % given.size >= given.size - 2 * given.pairs) {
    const uint column = index % given.size - (given.size - 2 * given.pairs);
    Floats angles = Floats(advance(given.angles, index / given.width, 8 * given.pairs));
    const float other = column % 2 == 0 ? -Floats(given.source).at[index + 1] : Floats(given.source).at[index - 1];
    value = value * angles.at[column / 2] + other * angles.at[given.pairs + column / 2];
  }
  FloatResults(given.result).at[index] = value;
}
