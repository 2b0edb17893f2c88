#pragma once

#include <array>
#include <cstddef>
#include <cstring>

// Vectors that every processor has, for the little arithmetic that is outside a model's program.
namespace puna {

inline constexpr size_t lanes = 4;
using Floats = float __attribute__((vector_size(lanes * sizeof(float))));

inline Floats load_floats(const float* values) {
  Floats loaded;
  std::memcpy(&loaded, values, sizeof(loaded));
  return loaded;
}

inline Floats all_lanes(float value) { return Floats{} + value; }
inline Floats lesser(Floats left, Floats right) { return left < right ? left : right; }
inline Floats greater(Floats left, Floats right) { return left > right ? left : right; }
inline Floats magnitudes(Floats values) { return greater(values, -values); }
inline float sum_of(Floats values) { return (values[0] + values[1]) + (values[2] + values[3]); }

inline float dot(const float* left, const float* right, size_t size) {
  std::array<Floats, 4> sums{};
  size_t index = 0;
  while (size - index >= sums.size() * lanes) {
#pragma GCC unroll 4
    for (Floats& sum : sums) {
      sum += load_floats(left + index) * load_floats(right + index);
      index += lanes;
    }
  }
  float total = sum_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; index < size; ++index) total += left[index] * right[index];
  return total;
}

}  // namespace puna
