#version 460
// A device's own sine and cosine may be wrong by 2^-11, and by any amount beyond one turn.
#define ARGUMENTS AnglesArguments
#include "common.glsl"

/// The part of a turn that is left of a positive angle, in 32 bits. Whole numbers keep this exact.
uint turns_of(float angle) {
  const uint bits = floatBitsToUint(angle);
  const uint mantissa = bits & 0x7fffffu | 0x800000u;
  // Times 2^64 / (2 pi).
  uvec3 product;
  uint low, middle, carry;
  umulExtended(mantissa, 0x9391054au, low, product.x);
  umulExtended(mantissa, 0x28be60dbu, product.z, middle);
  product.y = uaddCarry(low, middle, carry);
  product.z += carry;
  const uint shift = 182 - min(bits >> 23, 181);
  const uvec2 words = shift < 32 ? product.xy : product.yz;
  return shift % 32 == 0 ? words.x : words.x >> shift % 32 | words.y << (32 - shift % 32);
}

vec2 cosine_and_sine(float angle) {
  uint quarter = 0;
  float x = abs(angle);
  if (x > 0.75) {
    const uint turns = turns_of(x);
    quarter = (turns + 0x20000000u) >> 30;
    x = float(int(turns - (quarter << 30))) * (6.283185307 / 4294967296.0);
  }
  const float square = x * x;
  const vec2 near =
      vec2(1 + square * (-1.0 / 2 + square * (1.0 / 24 + square * (-1.0 / 720 + square / 40320))),
           x * (1 + square * (-1.0 / 6 + square * (1.0 / 120 + square * (-1.0 / 5040 + square / 362880)))));
  const vec2 turned = (quarter % 2 == 0 ? near : vec2(-near.y, near.x)) * (quarter < 2 ? 1 : -1);
  return vec2(turned.x, angle < 0 ? -turned.y : turned.y);
}

void work() {
  if (element() >= given.count) return;
  const uint row = element() / given.pairs;
  const uint pair = element() % given.pairs;
  const float angle = float(Integers(given.positions).at[row] - given.lag) * Floats(given.frequencies).at[pair];
  const vec2 both = cosine_and_sine(angle) * given.magnitude;
  FloatResults(given.result).at[2 * row * given.pairs + pair] = both.x;
  FloatResults(given.result).at[(2 * row + 1) * given.pairs + pair] = both.y;
}
