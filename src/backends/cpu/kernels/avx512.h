#pragma once

#include <immintrin.h>

#include "backends/cpu/kernels/vector_types.h"

// The primitives of AVX-512, with or without VNNI. portable.h says what each one means.
namespace puna::cpu::PUNA_ISA {

inline constexpr size_t integer_tile_rows = 6;
inline constexpr size_t float_tile_rows = 8;
inline constexpr bool are_codes_signed = false;

PUNA_INLINE Floats multiply_add(Floats left, Floats right, Floats sum) { return _mm512_fmadd_ps(left, right, sum); }

// The unmasked conversions pass an undefined vector, which g++ 12 takes for an uninitialised one.
PUNA_INLINE Floats from_halves(Halves halves) { return _mm512_maskz_cvtph_ps(0xffff, as<__m256i>(halves)); }

PUNA_INLINE Halves to_halves(Floats values) {
  return as<Halves>(_mm512_maskz_cvtps_ph(0xffff, values, _MM_FROUND_TO_NEAREST_INT));
}

PUNA_INLINE Words widen_halves(Halves halves) {
  return as<Words>(_mm512_maskz_cvtepu16_epi32(0xffff, as<__m256i>(halves)));
}

PUNA_INLINE Ints widen_bytes(const void* bytes) {
  return as<Ints>(_mm512_maskz_cvtepi8_epi32(0xffff, _mm_loadu_si128(static_cast<const __m128i*>(bytes))));
}

PUNA_INLINE Ints in_order(Ints sums) {
  asm("" : "+v"(sums));
  return sums;
}

PUNA_INLINE Ints signed_byte_products(Words codes, Words inputs) {
  const auto bytes = as<__m512i>(inputs);
  return as<Ints>(
      _mm512_maddubs_epi16(_mm512_abs_epi8(as<__m512i>(codes)),
                           _mm512_mask_sub_epi8(bytes, _mm512_movepi8_mask(as<__m512i>(codes)), __m512i{}, bytes)));
}

PUNA_INLINE Words look_up(const uint8_t* table, Words codes) {
  return as<Words>(_mm512_shuffle_epi8(
      _mm512_maskz_broadcast_i32x4(0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(table))),
      as<__m512i>(codes)));
}

#ifdef __AVX512VNNI__

inline constexpr bool has_byte_dot = true;

// With the intrinsics, g++ copies each accumulator to another register and back.
PUNA_INLINE Ints add_byte_products(Ints sums, Words codes, Words inputs) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(inputs));
  return sums;
}

PUNA_INLINE Ints add_pair_products(Ints sums, Ints left, Ints right) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
  return sums;
}

#else

inline constexpr bool has_byte_dot = false;

PUNA_INLINE Ints add_byte_products(Ints sums, Words codes, Words inputs) {
  return in_order(
      as<Ints>(_mm512_add_epi16(as<__m512i>(sums), _mm512_maddubs_epi16(as<__m512i>(codes), as<__m512i>(inputs)))));
}

PUNA_INLINE Ints add_pair_products(Ints sums, Ints left, Ints right) {
  return sums + as<Ints>(_mm512_madd_epi16(as<__m512i>(left), as<__m512i>(right)));
}

#endif

#ifdef __AVX512BF16__
#define PUNA_HAS_BRAIN_FLOAT_DOT
PUNA_INLINE Floats add_brain_float_products(Floats sums, Words left, Words right) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
  return sums;
}
#endif

}  // namespace puna::cpu::PUNA_ISA
