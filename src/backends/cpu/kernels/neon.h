#pragma once

#include <arm_neon.h>

#include "backends/cpu/kernels/vector_types.h"

// The primitives of NEON with its dot product, with or without i8mm. portable.h says what each one means.
namespace puna::cpu::PUNA_ISA {

inline constexpr size_t integer_tile_rows = 4;
inline constexpr size_t float_tile_rows = 8;
inline constexpr bool has_byte_dot = true;
inline constexpr bool are_codes_signed = true;

PUNA_INLINE Floats multiply_add(Floats left, Floats right, Floats sum) { return vfmaq_f32(sum, left, right); }
PUNA_INLINE Floats from_halves(Halves halves) { return vcvt_f32_f16(as<float16x4_t>(halves)); }
PUNA_INLINE Halves to_halves(Floats values) { return as<Halves>(vcvt_f16_f32(values)); }
PUNA_INLINE Words widen_halves(Halves halves) { return vmovl_u16(halves); }

PUNA_INLINE Ints widen_bytes(const void* bytes) {
  uint32_t four = 0;
  __builtin_memcpy(&four, bytes, sizeof(four));
  return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(four))));
}

PUNA_INLINE Words look_up(const uint8_t* table, Words codes) {
  return as<Words>(vqtbl1q_u8(vld1q_u8(table), as<uint8x16_t>(codes)));
}

PUNA_INLINE Ints add_byte_products(Ints sums, Words codes, Words inputs) {
  return vdotq_s32(sums, as<int8x16_t>(codes), as<int8x16_t>(inputs));
}

// Only sets without a dot product call this.
Ints signed_byte_products(Words codes, Words inputs);

PUNA_INLINE Ints in_order(Ints sums) { return sums; }

PUNA_INLINE Ints add_pair_products(Ints sums, Ints left, Ints right) {
  const auto first = as<int16x8_t>(left);
  const auto second = as<int16x8_t>(right);
  return sums + vpaddq_s32(vmull_s16(vget_low_s16(first), vget_low_s16(second)), vmull_high_s16(first, second));
}

#define PUNA_HAS_BYTE_STEPS

/// As `add_byte_products` over consecutive steps. One load of the input serves four.
template <size_t steps>
PUNA_INLINE Ints add_byte_steps(Ints sums, const Words (&codes)[steps], const void* input) {
  PUNA_UNROLL
  for (size_t step = 0; step < steps; step += 4) {
    const int8x16_t inputs = vld1q_s8(static_cast<const int8_t*>(input) + 4 * step);
    sums = vdotq_laneq_s32(sums, as<int8x16_t>(codes[step]), inputs, 0);
    sums = vdotq_laneq_s32(sums, as<int8x16_t>(codes[step + 1]), inputs, 1);
    sums = vdotq_laneq_s32(sums, as<int8x16_t>(codes[step + 2]), inputs, 2);
    sums = vdotq_laneq_s32(sums, as<int8x16_t>(codes[step + 3]), inputs, 3);
  }
  return sums;
}

#ifdef __ARM_FEATURE_MATMUL_INT8
#define PUNA_HAS_BYTE_MATRIX

/// The same for two rows of input at once. One instruction multiplies two inputs
/// by two rows of weights over two steps.
template <size_t steps>
PUNA_INLINE void add_byte_matrix(const Words (&codes)[steps], const void* first_input, const void* second_input,
                                 Ints& first_sums, Ints& second_sums) {
  int32x4_t low = vcombine_s32(vget_low_s32(first_sums), vget_low_s32(second_sums));
  int32x4_t high = vcombine_s32(vget_high_s32(first_sums), vget_high_s32(second_sums));
  PUNA_UNROLL
  for (size_t step = 0; step < steps; step += 2) {
    const int8x16_t inputs = vcombine_s8(vld1_s8(static_cast<const int8_t*>(first_input) + 4 * step),
                                         vld1_s8(static_cast<const int8_t*>(second_input) + 4 * step));
    low = vmmlaq_s32(low, inputs, as<int8x16_t>(vzip1q_u32(codes[step], codes[step + 1])));
    high = vmmlaq_s32(high, inputs, as<int8x16_t>(vzip2q_u32(codes[step], codes[step + 1])));
  }
  first_sums = vcombine_s32(vget_low_s32(low), vget_low_s32(high));
  second_sums = vcombine_s32(vget_high_s32(low), vget_high_s32(high));
}
#endif

}  // namespace puna::cpu::PUNA_ISA
