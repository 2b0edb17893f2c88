#pragma once

#include "layers/network.h"

namespace puna {

inline Value add(const Scope& scope, Value left, Value right) {
  return scope.recorder().add(Combine{.left = left, .right = right});
}

inline Value multiply(const Scope& scope, Value left, Value right) {
  return scope.recorder().add(Combine{.left = left, .right = right, .arithmetic = Arithmetic::multiply});
}

inline Value multiply(const Scope& scope, Value input, float factor) {
  return factor == 1 ? input : scope.recorder().add(Activate{.input = input, .scale = factor});
}

}  // namespace puna
