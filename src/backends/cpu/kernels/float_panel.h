#pragma once

#include "backends/cpu/kernels/vectors.h"

// The product of a panel of floats, which serves both weights and attention.
namespace puna::cpu::PUNA_ISA {

// An element type says how many columns a step covers, and how to load and add one vector of a step.

struct SingleElements {
  using Stored = Floats;
  static constexpr size_t step_columns = 1;
  static constexpr size_t input_bytes = sizeof(float);
  PUNA_INLINE static Floats widen(Floats stored) { return stored; }
  PUNA_INLINE static Floats add(Floats sums, Floats weights, const std::byte* input) {
    return multiply_add(weights, broadcast(load<float>(input)), sums);
  }
};

struct HalfElements : SingleElements {
  using Stored = Halves;
  PUNA_INLINE static Floats widen(Halves stored) { return from_halves(stored); }
};

template <typename Elements>
inline constexpr size_t step_bytes = panel_vectors * sizeof(typename Elements::Stored);

/// Adds `steps` steps of the panel, in order, times each input from `offset` bytes on.
template <typename Elements, size_t rows>
PUNA_INLINE void add_panel(const std::byte* panel, size_t steps, const std::byte* const (&inputs)[rows], size_t offset,
                           Prefetcher prefetcher, Floats (&sums)[rows][panel_vectors]) {
  using Stored = typename Elements::Stored;
  const size_t end = offset + steps * Elements::input_bytes;
  for (; offset < end; offset += Elements::input_bytes, panel += step_bytes<Elements>) {
    prefetcher.fetch<step_bytes<Elements>>();
    const auto first = Elements::widen(load<Stored>(panel));
    const auto second = Elements::widen(load<Stored>(panel + sizeof(Stored)));
    PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
      sums[row][0] = Elements::add(sums[row][0], first, inputs[row] + offset);
      sums[row][1] = Elements::add(sums[row][1], second, inputs[row] + offset);
    }
  }
}

}  // namespace puna::cpu::PUNA_ISA
