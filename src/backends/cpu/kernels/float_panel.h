#pragma once

#include "backends/cpu/kernels/vectors.h"

// The product of a panel of floats, which serves both weights and attention.
namespace puna::cpu::PUNA_ISA {

// An element type says how many bytes a vector of a step takes, and in how many parts it is widened and added.

struct SingleElements {
  static constexpr size_t vector_bytes = sizeof(Floats);
  static constexpr size_t parts = 1;
  static constexpr size_t part_columns = 1;
  PUNA_INLINE static Floats widen(const std::byte* stored, size_t /*part*/) { return load(stored); }
  PUNA_INLINE static Floats add(Floats sums, Floats weights, const std::byte* input) {
    return multiply_add(weights, broadcast(load<float>(input)), sums);
  }
};

struct HalfElements : SingleElements {
  static constexpr size_t vector_bytes = sizeof(Halves);
  PUNA_INLINE static Floats widen(const std::byte* stored, size_t /*part*/) {
    return from_halves(load<Halves>(stored));
  }
};

template <typename Elements>
inline constexpr size_t step_bytes = panel_vectors * Elements::vector_bytes;

/// A part takes four bytes of each input. Parts are counted through the steps.
template <typename Elements, size_t rows>
PUNA_INLINE void add_columns(const std::byte* panel, size_t part, const std::byte* const (&inputs)[rows], size_t offset,
                             Floats (&sums)[rows][panel_vectors]) {
  const std::byte* step = panel + part / Elements::parts * step_bytes<Elements>;
  // Loading again is cheaper than the two registers that would keep a step.
  if (part % Elements::parts > 0 && rows > 4) asm("" : "+r"(step));
  const auto first = Elements::widen(step, part % Elements::parts);
  const auto second = Elements::widen(step + Elements::vector_bytes, part % Elements::parts);
  PUNA_UNROLL
  for (size_t row = 0; row < rows; ++row) {
    sums[row][0] = Elements::add(sums[row][0], first, inputs[row] + offset + 4 * part);
    sums[row][1] = Elements::add(sums[row][1], second, inputs[row] + offset + 4 * part);
  }
}

/// Adds so many parts of the panel, in order, times each input from `offset` bytes on. The prefetcher's stride is for
/// one step.
template <typename Elements, size_t rows, typename Fetcher = Prefetcher>
PUNA_INLINE void add_panel(const std::byte* panel, size_t parts, const std::byte* const (&inputs)[rows], size_t offset,
                           Fetcher prefetcher, Floats (&sums)[rows][panel_vectors]) {
  constexpr size_t together = 4;
  constexpr size_t steps = together / Elements::parts;
  for (const size_t end = offset + parts / together * together * 4; offset != end;
       offset += together * 4, panel += steps * step_bytes<Elements>) {
    prefetcher.template fetch<steps * step_bytes<Elements>>(steps);
    PUNA_UNROLL
    for (size_t part = 0; part < together; ++part) add_columns<Elements>(panel, part, inputs, offset, sums);
  }
#pragma GCC unroll 1
  for (size_t part = 0; part < parts % together; ++part) add_columns<Elements>(panel, part, inputs, offset, sums);
}

}  // namespace puna::cpu::PUNA_ISA
