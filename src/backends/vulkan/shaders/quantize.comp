#version 460
// Rounds floats to slices of bytes, with four threads for each.
#define ARGUMENTS QuantizeArguments
#include "common.glsl"

void work() {
  const uint slice = min(element() / 4, given.count - 1);
  const uint part = thread() % 4;
  const vec4 low = FloatLines(given.source).at[8 * slice + 2 * part];
  const vec4 high = FloatLines(given.source).at[8 * slice + 2 * part + 1];
  // As whole numbers, so that NaN is the largest and reaches the result.
  const uvec4 four = max(floatBitsToUint(low) & 0x7fffffffu, floatBitsToUint(high) & 0x7fffffffu);
  uint largest = max(max(four.x, four.y), max(four.z, four.w));
  largest = max(largest, subgroupShuffleXor(largest, 1));
  largest = max(largest, subgroupShuffleXor(largest, 2));
  const float scale = uintBitsToFloat(largest) / 127;
  const float inverse = scale > 1e-37 ? 1 / scale : 0;
  const vec4 low_codes = roundEven(low * inverse);
  const vec4 high_codes = roundEven(high * inverse);
  const float sum = sum_of_team(dot(low_codes + high_codes, vec4(1)), 2) * scale;
  if (element() / 4 >= given.count) return;
  WordResults words = WordResults(advance(given.slices, slice, slice_bytes));
  const uvec4 low_bytes = (uvec4(ivec4(low_codes)) & 255) << uvec4(0, 8, 16, 24);
  const uvec4 high_bytes = (uvec4(ivec4(high_codes)) & 255) << uvec4(0, 8, 16, 24);
  words.at[2 * part] = low_bytes.x | low_bytes.y | low_bytes.z | low_bytes.w;
  words.at[2 * part + 1] = high_bytes.x | high_bytes.y | high_bytes.z | high_bytes.w;
  if (part < 3) words.at[8 + part] = floatBitsToUint(part == 0 ? scale : sum);
}
