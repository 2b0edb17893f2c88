#pragma once

#include "backends/cpu/kernels/vector_types.h"
#include "base/half.h"

// The primitives that every instruction set supplies, here in the compiler's own vectors.
namespace puna::cpu::PUNA_ISA {

/// How many rows of input have their sums in registers at once.
inline constexpr size_t integer_tile_rows = 2;
inline constexpr size_t float_tile_rows = 4;
inline constexpr bool has_byte_dot = false;
/// Whether `add_byte_products` takes its codes as signed too.
inline constexpr bool are_codes_signed = false;

/// Rounded once where the processor can do that, and here twice.
PUNA_INLINE Floats multiply_add(Floats left, Floats right, Floats sum) { return left * right + sum; }

PUNA_INLINE Words widen_halves(Halves halves) { return __builtin_convertvector(halves, Words); }

PUNA_INLINE Floats from_halves(Halves halves) {
  const Words bits = widen_halves(halves);
  const Words magnitude = bits & 0x7fffU;
  const Words finite = as<Words>(as<Floats>(magnitude << 13) * 0x1p112F);
  return as<Floats>(finite | (bits & 0x8000U) << 16 | (as<Words>(magnitude >= 0x7c00U) & 0x7f800000U));
}

PUNA_INLINE Halves to_halves(Floats values) {
  return Halves{to_half(values[0]), to_half(values[1]), to_half(values[2]), to_half(values[3])};
}

/// A signed byte for each lane.
PUNA_INLINE Ints widen_bytes(const void* bytes) {
  const auto* codes = static_cast<const int8_t*>(bytes);
  return Ints{codes[0], codes[1], codes[2], codes[3]};
}

/// Each byte, which is below 16, becomes that entry of the table.
PUNA_INLINE Words look_up(const uint8_t* table, Words codes) {
  auto bytes = as<UnsignedBytes>(codes);
  for (size_t index = 0; index < sizeof(bytes); ++index) bytes[index] = table[bytes[index]];
  return as<Words>(bytes);
}

/// Unsigned bytes times signed bytes. With `has_byte_dot`, each lane adds its four products. Without, it holds two
/// 16-bit sums that add two products each, and the caller keeps them from overflowing.
PUNA_INLINE Ints add_byte_products(Ints sums, Words codes, Words inputs) {
  const Shorts even = as<Shorts>(codes & 0x00ff00ffU) * (as<Shorts>(inputs << 8) >> 8);
  const Shorts odd = as<Shorts>(codes >> 8 & 0x00ff00ffU) * (as<Shorts>(inputs) >> 8);
  return as<Ints>(as<Shorts>(sums) + even + odd);
}

/// The two 16-bit sums for codes that are signed.
PUNA_INLINE Ints signed_byte_products(Words codes, Words inputs) {
  return as<Ints>((as<Shorts>(codes << 8) >> 8) * (as<Shorts>(inputs << 8) >> 8) +
                  (as<Shorts>(codes) >> 8) * (as<Shorts>(inputs) >> 8));
}

/// Keeps the compiler from regrouping a chain of additions into a tree, whose branches would not fit in the registers.
PUNA_INLINE Ints in_order(Ints sums) { return sums; }

/// Each lane adds the products of its two signed 16-bit numbers.
PUNA_INLINE Ints add_pair_products(Ints sums, Ints left, Ints right) {
  return sums + (left >> 16) * (right >> 16) + (left << 16 >> 16) * (right << 16 >> 16);
}

}  // namespace puna::cpu::PUNA_ISA
