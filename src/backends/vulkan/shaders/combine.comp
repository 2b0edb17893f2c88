#version 460
// The kinds are in the order of Arithmetic.
#define ARGUMENTS CombineArguments
#include "common.glsl"

void work() {
  if (element() >= given.count) return;
  const float left = Floats(given.left).at[element()];
  const float right = Floats(given.right).at[element() / given.run % given.period];
  FloatResults(given.result).at[element()] = given.arithmetic == 0   ? left + right
                                             : given.arithmetic == 1 ? left * right
                                                                     : left - right;
}
