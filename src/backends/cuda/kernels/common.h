#pragma once

#include <cmath>

#include "backends/cuda/kernels/arguments.h"
#include "backends/cuda/kernels/primitives.h"

namespace puna::cuda {

/// What one access moves.
template <int count>
struct alignas(4 * count) Words {
  uint32_t at[count];
};

template <int count>
struct alignas(4 * count) Floats {
  float at[count];
};

inline constexpr uint32_t negative_infinity = 0xff800000U;

template <typename Number>
PUNA_DEVICE Number lesser(Number left, Number right) {
  return right < left ? right : left;
}

template <typename Number>
PUNA_DEVICE Number greater(Number left, Number right) {
  return right > left ? right : left;
}

PUNA_DEVICE int count_parts(int total, int part) { return (total + part - 1) / part; }
/// Products of two indexes may not fit in 32 bits.
PUNA_DEVICE size_t times(int index, size_t stride) { return static_cast<size_t>(index) * stride; }

PUNA_DEVICE int lane_index() { return thread_index() & (warp_lanes - 1); }
PUNA_DEVICE int warp_index() { return thread_index() >> 5; }
PUNA_DEVICE int block_warps() { return block_threads() >> 5; }
/// A tensor core deals its operands to quads of lanes: the g and the t of `multiply_tiles`.
PUNA_DEVICE int quad_index() { return lane_index() >> 2; }
PUNA_DEVICE int quad_lane() { return thread_index() & 3; }
/// For a kernel that has a thread for each element.
PUNA_DEVICE size_t element_index() { return times(block_x(), block_threads()) + thread_index(); }

/// How a kernel starts, unless it has weights to read first.
PUNA_DEVICE void take_turn() {
  start_next_kernel();
  wait_for_last_kernel();
}

PUNA_DEVICE float shuffle(float value, int lane) { return float_of(shuffle(bits_of(value), lane)); }

/// Over each run of `width` lanes. All of them get the same bits.
template <int width = warp_lanes>
PUNA_DEVICE float warp_sum(float value) {
  PUNA_UNROLL
  for (int step = width / 2; step > 0; step /= 2) value += shuffle(value, lane_index() ^ step);
  return value;
}

template <int width = warp_lanes>
PUNA_DEVICE float warp_highest(float value) {
  PUNA_UNROLL
  for (int step = width / 2; step > 0; step /= 2) value = fmaxf(value, shuffle(value, lane_index() ^ step));
  return value;
}

PUNA_DEVICE uint32_t warp_least(uint32_t value) { return ~warp_most(~value); }

/// Gives each lane the value of one of the block's warps, or else zero. It uses a word of shared memory for each.
template <typename Number>
PUNA_DEVICE Number gather_warps(Number value) {
  auto* values = reinterpret_cast<Number*>(shared_memory());
  sync_block();
  if (lane_index() == 0) values[warp_index()] = value;
  sync_block();
  return lane_index() < block_warps() ? values[lane_index()] : 0;
}

PUNA_DEVICE float block_sum(float value) { return warp_sum(gather_warps(warp_sum(value))); }

/// As integers, magnitudes keep their order and NaN is above them all.
PUNA_DEVICE uint32_t magnitude_of(float value) { return bits_of(value) & 0x7fffffffU; }

/// An integer in the order of the values, with a place for NaN too: above all the others.
PUNA_DEVICE uint32_t rank_of(float value) {
  if (magnitude_of(value) > 0x7f800000U) return ~0U;
  const uint32_t bits = value == 0 ? 0 : bits_of(value);
  return bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
}

PUNA_DEVICE float or_zero(const float* values, size_t index) { return values == nullptr ? 0 : values[index]; }

PUNA_DEVICE float softplus(float x) { return fmaxf(x, 0) + log1pf(expf(-fabsf(x))); }

PUNA_DEVICE float activate(Activation activation, float x) {
  switch (activation) {
    case Activation::none:
      break;
    case Activation::silu:
      return x / (1 + expf(-x));
    case Activation::tanh:
      return tanhf(x);
    case Activation::gelu:
      return x / 2 * (1 + erff(x * 0.70710678F));
    case Activation::gelu_tanh:
      return x / 2 * (1 + tanhf(0.79788456F * (x + 0.044715F * x * x * x)));
    case Activation::sigmoid:
      return 1 / (1 + expf(-x));
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::exponential:
      return expf(x);
    case Activation::bounded_silu:
      x = lesser(x, silu_bound);
      return x / (1 + expf(-x));
    case Activation::squared_relu:
      return x < 0 ? 0 : x * x;
    case Activation::bounded_gate:
      x = lesser(x, gate_bound);
      return x / (1 + expf(-gate_steepness * x));
  }
  return x;
}

/// `line` is the row of the matrix, counted through its experts.
PUNA_DEVICE void end_product(const Ending& ending, size_t index, size_t line, float sum, bool is_gated, float gate) {
  sum += or_zero(ending.bias, line);
  const float activated = activate(ending.activation, is_gated ? gate + or_zero(ending.gate_bias, line) : sum);
  if (ending.activation == Activation::bounded_gate) sum = greater(lesser(sum, gate_bound), -gate_bound) + 1;
  if (ending.activation == Activation::bounded_silu) sum = greater(lesser(sum, silu_bound), -silu_bound);
  ending.output[index] = is_gated ? activated * sum : or_zero(ending.residual, index) + activated;
}

PUNA_DEVICE std::byte* find_block(const StreamBlocks& blocks, int sequence, int page) {
  return blocks.first + times(blocks.tables[times(sequence, blocks.table_width) + page], blocks.stride);
}

/// Two whole numbers below 1024, one in each half of a word, are halves once they are the low bits of this one.
inline constexpr uint32_t halves_of_1024 = 0x64006400U;

/// Bytes `first` and `second` of a word, less `zero`, as halves.
template <int first, int second, int zero>
PUNA_DEVICE uint32_t bytes_to_halves(uint32_t bytes) {
  return subtract_halves(pick_bytes(bytes, halves_of_1024, 0x5050 | second << 8 | first),
                         halves_of_1024 + zero * 0x10001U);
}

}  // namespace puna::cuda
