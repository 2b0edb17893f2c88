#version 460
// Scales a row into the range of halves, by a power of two, and rounds it.
#define ARGUMENTS HalvesArguments
#include "common.glsl"

void work() {
  Floats source = Floats(advance(given.source, group().x, 4 * given.columns));
  float largest = 0;
  for (uint column = thread(); column < given.columns; column += threads)
    largest = max(largest, abs(source.at[column]));
  const uint exponent = clamp(floatBitsToUint(largest_of_all(largest)) >> 23, 13, 254) - 12;
  const float inverse = uintBitsToFloat((254 - exponent) << 23);
  const uint pairs = (given.columns + slice_columns - 1) / slice_columns * slice_columns / 2;
  WordResults halves = WordResults(advance(given.halves, group().x, 4 * pairs));
  for (uint pair = thread(); pair < pairs; pair += threads) {
    halves.at[pair] = pack_halves(2 * pair < given.columns ? source.at[2 * pair] * inverse : 0,
                                  2 * pair + 1 < given.columns ? source.at[2 * pair + 1] * inverse : 0);
  }
  if (thread() == 0) FloatResults(given.scales).at[group().x] = uintBitsToFloat(exponent << 23);
}
