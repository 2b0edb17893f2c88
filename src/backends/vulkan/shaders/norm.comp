#version 460
// A workgroup for each run of each row.
#define ARGUMENTS NormArguments
#include "common.glsl"

void work() {
  const uint first = (group().y * grid.x + group().x) * given.size;
  Floats source = Floats(advance(given.source, first, 4));
  float mean = 0;
  if (given.is_centred != 0) {
    for (uint column = thread(); column < given.size; column += threads) mean += source.at[column];
    mean = sum_of_all(mean) / given.size;
  }
  float squares = 0;
  for (uint column = thread(); column < given.size; column += threads)
    squares += (source.at[column] - mean) * (source.at[column] - mean);
  const float scale = inversesqrt(sum_of_all(squares) / given.size + given.epsilon);
  for (uint column = thread(); column < given.size; column += threads) {
    const uint place = group().x * given.size + column;
    FloatResults(given.result).at[first + column] =
        or_zero(given.residual, first + column) + (source.at[column] - mean) * scale * Floats(given.weight).at[place] +
        or_zero(given.bias, place);
  }
}
