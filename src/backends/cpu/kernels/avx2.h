#pragma once

#include <immintrin.h>

#include "backends/cpu/kernels/vector_types.h"

// The primitives of AVX2, with or without AVX-VNNI. portable.h says what each one means.
namespace puna::cpu::PUNA_ISA {

inline constexpr size_t float_tile_rows = 6;
inline constexpr bool are_codes_signed = false;

PUNA_INLINE Floats multiply_add(Floats left, Floats right, Floats sum) { return _mm256_fmadd_ps(left, right, sum); }
PUNA_INLINE Floats from_halves(Halves halves) { return _mm256_cvtph_ps(as<__m128i>(halves)); }
PUNA_INLINE Halves to_halves(Floats values) { return as<Halves>(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT)); }
PUNA_INLINE Words widen_halves(Halves halves) { return as<Words>(_mm256_cvtepu16_epi32(as<__m128i>(halves))); }
PUNA_INLINE Ints widen_bytes(const void* bytes) { return as<Ints>(_mm256_cvtepi8_epi32(_mm_loadu_si64(bytes))); }

PUNA_INLINE Ints in_order(Ints sums) {
  asm("" : "+x"(sums));
  return sums;
}

PUNA_INLINE Ints signed_byte_products(Words codes, Words inputs) {
  return as<Ints>(_mm256_maddubs_epi16(_mm256_abs_epi8(as<__m256i>(codes)),
                                       _mm256_sign_epi8(as<__m256i>(inputs), as<__m256i>(codes))));
}

PUNA_INLINE Words look_up(const uint8_t* table, Words codes) {
  return as<Words>(_mm256_shuffle_epi8(
      _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table))), as<__m256i>(codes)));
}

#ifdef __AVXVNNI__

inline constexpr size_t integer_tile_rows = 5;
inline constexpr bool has_byte_dot = true;

// With the intrinsics, g++ copies each accumulator to another register and back.
PUNA_INLINE Ints add_byte_products(Ints sums, Words codes, Words inputs) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(codes), "x"(inputs));
  return sums;
}

PUNA_INLINE Ints add_pair_products(Ints sums, Ints left, Ints right) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(left), "x"(right));
  return sums;
}

#else

inline constexpr size_t integer_tile_rows = 4;
inline constexpr bool has_byte_dot = false;

PUNA_INLINE Ints add_byte_products(Ints sums, Words codes, Words inputs) {
  return in_order(
      as<Ints>(_mm256_add_epi16(as<__m256i>(sums), _mm256_maddubs_epi16(as<__m256i>(codes), as<__m256i>(inputs)))));
}

PUNA_INLINE Ints add_pair_products(Ints sums, Ints left, Ints right) {
  return sums + as<Ints>(_mm256_madd_epi16(as<__m256i>(left), as<__m256i>(right)));
}

#endif

}  // namespace puna::cpu::PUNA_ISA
