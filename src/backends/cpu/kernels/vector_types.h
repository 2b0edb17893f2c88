#pragma once

#include <cstddef>
#include <cstdint>

// This folder is compiled once for each instruction set, into the namespace PUNA_ISA. It must call no inline function
// from outside that namespace: the linker could then give every caller the copy with the newest instructions.
#define PUNA_INLINE [[gnu::always_inline]] inline
#define PUNA_INLINE_LAMBDA __attribute__((always_inline))
#define PUNA_UNROLL _Pragma("GCC unroll 16")

namespace puna::cpu::PUNA_ISA {

#if defined(__AVX512F__)
inline constexpr size_t lanes = 16;
#elif defined(__AVX2__)
inline constexpr size_t lanes = 8;
#else
inline constexpr size_t lanes = 4;
#endif

inline constexpr size_t panel_vectors = 2;
inline constexpr size_t panel_rows = panel_vectors * lanes;

using Floats = float __attribute__((vector_size(4 * lanes)));
using Ints = int32_t __attribute__((vector_size(4 * lanes)));
using Words = uint32_t __attribute__((vector_size(4 * lanes)));
using Shorts = int16_t __attribute__((vector_size(4 * lanes)));
using SignedBytes = int8_t __attribute__((vector_size(4 * lanes)));
using UnsignedBytes = uint8_t __attribute__((vector_size(4 * lanes)));
using Halves = uint16_t __attribute__((vector_size(2 * lanes)));
using Bytes = int8_t __attribute__((vector_size(lanes)));

template <typename To, typename From>
PUNA_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

}  // namespace puna::cpu::PUNA_ISA
