#pragma once

#include "backends/cpu/kernels.h"

#if defined(__AVX512F__)
#include "backends/cpu/kernels/avx512.h"
#elif defined(__AVX2__)
#include "backends/cpu/kernels/avx2.h"
#elif defined(__ARM_FEATURE_DOTPROD)
#include "backends/cpu/kernels/neon.h"
#else
#include "backends/cpu/kernels/portable.h"
#endif

// What kernels share, written once on top of the primitives.
namespace puna::cpu::PUNA_ISA {

static_assert(panel_rows <= most_panel_rows && page_tokens % panel_rows == 0);
static_assert(integer_tile_rows <= most_tile_rows && float_tile_rows <= most_tile_rows);

// Each source file fills its part of the table.
void add_small_block_kernels(Kernels& table);
void add_super_block_kernels(Kernels& table);
void add_float_kernels(Kernels& table);
void add_row_kernels(Kernels& table);
void add_recurrent_kernels(Kernels& table);
void add_attention_kernels(Kernels& table);

extern const InputFormat float_input, brain_float_input, block_input, super_block_input, centred_input;

template <typename Type>
PUNA_INLINE Type lesser(Type left, Type right) {
  return right < left ? right : left;
}

template <typename Type>
PUNA_INLINE Type greater(Type left, Type right) {
  return right > left ? right : left;
}

template <typename Type = Floats>
PUNA_INLINE Type load(const void* address) {
  Type value;
  __builtin_memcpy(&value, address, sizeof(value));
  return value;
}

template <typename Type>
PUNA_INLINE void store(void* address, Type value) {
  __builtin_memcpy(address, &value, sizeof(value));
}

/// Lanes past `available` are zero, so a tail takes the same steps as the rest.
PUNA_INLINE Floats load_some(const float* address, size_t available) {
  if (available >= lanes) [[likely]]
    return load(address);
  Floats values{};
  __builtin_memcpy(&values, address, available * sizeof(float));
  return values;
}

PUNA_INLINE void store_some(float* address, Floats values, size_t available) {
  if (available >= lanes) [[likely]] {
    store(address, values);
  } else {
    const Floats copy = values;
    __builtin_memcpy(address, &copy, available * sizeof(float));
  }
}

PUNA_INLINE Floats broadcast(float value) { return value - Floats{}; }
PUNA_INLINE Words broadcast_word(const void* address) { return load<uint32_t>(address) + Words{}; }
PUNA_INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

/// Rounds to nearest, and keeps NaN a NaN.
PUNA_INLINE Halves to_brain_floats(Floats values) {
  const auto bits = as<Words>(values);
  const Words rounded = (bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1U);
  return __builtin_convertvector(rounded >> 16, Halves);
}

PUNA_INLINE Ints lane_numbers() {
  static constexpr int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Ints>(numbers);
}

/// Joins the two halves of a vector, and their halves, down to one lane.
template <typename Vector, typename Join>
PUNA_INLINE auto reduce(Vector values, Join join) {
  using Element = decltype(+values[0]);
  if constexpr (sizeof(Vector) == 16) {
    values = join(values, __builtin_shufflevector(values, values, 2, 3, 0, 1));
    return Element{join(values, __builtin_shufflevector(values, values, 1, 0, 3, 2))[0]};
  } else if constexpr (sizeof(Vector) == 32) {
    return reduce(
        join(__builtin_shufflevector(values, values, 0, 1, 2, 3), __builtin_shufflevector(values, values, 4, 5, 6, 7)),
        join);
  } else {
    return reduce(join(__builtin_shufflevector(values, values, 0, 1, 2, 3, 4, 5, 6, 7),
                       __builtin_shufflevector(values, values, 8, 9, 10, 11, 12, 13, 14, 15)),
                  join);
  }
}

template <typename Vector>
PUNA_INLINE auto sum_of(Vector values) {
  return reduce(values, [](auto left, auto right) { return left + right; });
}

template <typename Vector>
PUNA_INLINE auto greatest_of(Vector values) {
  return reduce(values, [](auto left, auto right) { return greater(left, right); });
}

/// Adding this rounds a float below 2^22 to a whole number, and leaves that number in the low bits of the sum.
inline constexpr float rounder = 0x1.8p23F;

/// For x up to 88. Within 3e-7 of the true value, zero below -87, and NaN for NaN.
PUNA_INLINE Floats exponential_of_small(Floats x) {
  // The low bits of the sum are then the exponent of the result.
  constexpr float biased_rounder = rounder + 127;
  const Floats rounded = multiply_add(x, broadcast(1.44269504F), broadcast(biased_rounder));
  const Floats power = rounded - biased_rounder;
  // ln 2 in two parts, the first of which multiplies exactly.
  Floats rest = multiply_add(power, broadcast(-0.693359375F), x);
  rest = multiply_add(power, broadcast(2.12194440e-4F), rest);
  Floats series = broadcast(1.0F / 720);
  constexpr float coefficients[] = {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F};
  PUNA_UNROLL
  for (const float coefficient : coefficients) series = multiply_add(series, rest, broadcast(coefficient));
  return x < -87.0F ? Floats{} : series * as<Floats>(as<Words>(rounded) << 23);
}

/// The same, and finite above 88.
PUNA_INLINE Floats exponential(Floats x) { return exponential_of_small(lesser(x, broadcast(88.0F))); }

PUNA_INLINE Floats soft_capped(Floats x, float cap) { return cap - 2 * cap / (exponential(x * (2 / cap)) + 1.0F); }

/// Fetches the bytes that a kernel will need after its own, at the pace at which it reads those.
class Prefetcher {
 public:
  PUNA_INLINE Prefetcher(const std::byte* ahead, size_t stride) : ahead_(ahead), stride_(stride) {}

  template <size_t bytes>
  PUNA_INLINE void fetch(size_t strides = 1) {
    PUNA_UNROLL
    for (size_t offset = 0; offset < bytes; offset += 64) __builtin_prefetch(ahead_ + offset);
    ahead_ += strides * stride_;
  }

 private:
  const std::byte* ahead_;
  size_t stride_;
};

/// The same for a kernel that waits on memory alone. One core reads several streams faster than one, so it fetches the
/// four quarters of the next window side by side. A window of 256 bytes is a single stream.
class WindowPrefetcher {
 public:
  PUNA_INLINE WindowPrefetcher(const std::byte* ahead, size_t window)
      : ahead_(ahead), next_(ahead + -reinterpret_cast<uintptr_t>(ahead) % 256), window_(window) {}

  template <size_t bytes>
  PUNA_INLINE void fetch(size_t /*strides*/ = 1) {
    for (ahead_ += bytes; next_ < ahead_; next_ += 256) {
      const size_t done = reinterpret_cast<uintptr_t>(next_) & (window_ - 1);
      PUNA_UNROLL
      for (size_t quarter = 0; quarter < 4; ++quarter)
        __builtin_prefetch(next_ - done + done / 4 + quarter * (window_ / 4));
    }
  }

 private:
  const std::byte* ahead_;
  const std::byte* next_;
  size_t window_;
};

/// For a kernel that fetches `bytes` at a time.
template <bool waits_on_memory, size_t bytes>
PUNA_INLINE auto prefetcher_for(const Tile& tile) {
  if constexpr (waits_on_memory) {
    return WindowPrefetcher(tile.panel + greater(tile.window, prefetch_distance), tile.window);
  } else {
    return Prefetcher(tile.ahead, bytes / tile.sharers);
  }
}

/// Calls `call.operator()<rows>()`, for 1 to `most` rows.
template <size_t most, typename Call>
PUNA_INLINE void with_rows(size_t rows, const Call& call) {
  if constexpr (most > 1) {
    if (rows < most) return with_rows<most - 1>(rows, call);
  }
  call.template operator()<most>();
}

}  // namespace puna::cpu::PUNA_ISA
