#pragma once

#include "layers/network.h"

namespace puna {

inline Value add(const Scope& scope, Value left, Value right) {
  return scope.recorder().add(Combine{.left = left, .right = right});
}

inline Value subtract(const Scope& scope, Value left, Value right) {
  return scope.recorder().add(Combine{.left = left, .right = right, .arithmetic = Arithmetic::subtract});
}

inline Value multiply(const Scope& scope, Value left, Value right) {
  return scope.recorder().add(Combine{.left = left, .right = right, .arithmetic = Arithmetic::multiply});
}

inline Value multiply(const Scope& scope, Value input, float factor) {
  return factor == 1 ? input : scope.recorder().add(Activate{.input = input, .scale = factor});
}

inline Value multiply(const Scope& scope, Value input, const Weight& factors) {
  return scope.recorder().add(Combine{.left = input, .arithmetic = Arithmetic::multiply, .constant = factors});
}

inline Value activate(const Scope& scope, Value input, Activation activation, float scale = 1) {
  return scope.recorder().add(Activate{input, activation, scale});
}

/// `first`, moved toward `second` by the shares.
inline Value interpolate(const Scope& scope, Value first, Value second, Value shares) {
  return add(scope, first, multiply(scope, subtract(scope, second, first), shares));
}

/// Side by side.
inline Value join(const Scope& scope, std::span<const Value> parts) {
  SelectColumns joined;
  for (const Value& part : parts) joined.parts.push_back({part, 0, part.width});
  return parts.size() == 1 ? parts[0] : scope.recorder().add(joined);
}

}  // namespace puna
