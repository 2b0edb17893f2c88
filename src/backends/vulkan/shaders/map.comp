#version 460
// Activate, SoftCap and Clamp.
#define ARGUMENTS MapArguments
#include "common.glsl"
#include "activations.glsl"

layout(constant_id = 1) const uint activation = 0;

void work() {
  if (element() >= given.count) return;
  const float value = given.after * activate(activation, given.before * Floats(given.source).at[element()]);
  // Unlike clamp(), this keeps NaN.
  FloatResults(given.result).at[element()] = value < given.least  ? given.least
                                             : value > given.most ? given.most
                                                                  : value;
}
