#pragma once

#include "backends/cuda/kernels/common.h"

// The inputs of a product, as halves. A lane converts a step of four columns, into the order 0, 2, 1, 3 in which
// weights are quickest to decode. A chunk has the first two steps of each of its four slices, then the next two.
namespace puna::cuda {

/// A row's expert among those that are held, or -1. Such a row is not computed, and nothing may use it.
PUNA_DEVICE int held_expert(const Chosen& chosen, size_t row) {
  const uint32_t expert = static_cast<uint32_t>(chosen.choices[row]) - static_cast<uint32_t>(chosen.first);
  return expert < static_cast<uint32_t>(chosen.experts) ? static_cast<int>(expert) : -1;
}

/// This lane's step of a chunk, with zeros past the end of the row.
PUNA_DEVICE Floats<4> load_input_step(const float* row, int chunk, int columns) {
  const int first = chunk * chunk_columns + 4 * lane_index();
  if (columns % 4 == 0 && first < columns) return load<Floats<4>>(row + first);
  Floats<4> step;
  PUNA_UNROLL
  for (int index = 0; index < 4; ++index) step.at[index] = first + index < columns ? row[first + index] : 0;
  return step;
}

PUNA_DEVICE uint32_t largest_magnitude(const Floats<4>& step) {
  return greater(greater(magnitude_of(step.at[0]), magnitude_of(step.at[1])),
                 greater(magnitude_of(step.at[2]), magnitude_of(step.at[3])));
}

/// A power of two that brings a magnitude just below the top of the range of halves, and its inverse.
struct InputScale {
  PUNA_DEVICE explicit InputScale(uint32_t largest) {
    const uint32_t exponent = lesser(greater(largest >> 23, 15U), 254U);
    narrowing = float_of((268 - exponent) << 23);
    widening = float_of((exponent - 14) << 23);
  }

  float narrowing;
  float widening;
};

PUNA_DEVICE void store_input_step(std::byte* chunk, const Floats<4>& step, float scale) {
  const int slice = lane_index() / 8;
  const int index = lane_index() % 8;
  store(
      chunk + (index / 2 * 4 + slice) * 16 + index % 2 * 8,
      Words<2>{{to_halves(step.at[0] * scale, step.at[2] * scale), to_halves(step.at[1] * scale, step.at[3] * scale)}});
}

/// Two steps of this lane's slice.
PUNA_DEVICE Words<4> load_input_pair(const std::byte* chunk, int pair) {
  return load<Words<4>>(chunk + (pair * 4 + quad_lane()) * 16);
}

}  // namespace puna::cuda
