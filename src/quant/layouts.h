#pragma once

#include <cstddef>
#include <cstdint>

// What a kernel must know about a quantized type. Kernels include this file, so its functions are only ever evaluated
// while compiling.
namespace puna {

/// How a scale is spelled: in 16 bits, as the exponent of a float, or as a float of 4 + 3 bits.
enum class ScaleKind : uint8_t { half, exponent, byte_float };

/// Weight i, in group g of its block, is exactly
///   2^exponent * scale * group_scales[g] * (level - zero) - minimum_scale * group_minimums[g],
/// where its level is its code, or what `levels` lists for its code.
///
/// A super-block has 256 weights and one scale. A smaller block has a scale for each group, and no group factors.
struct IntegerLayout {
  size_t block_size;
  size_t group_size;
  int bits;  // of a code
  int zero;
  bool minimums;
  int factor_bits;       // 8 for signed group factors, fewer for unsigned ones, and 0 where all are 1
  bool has_odd_factors;  // each is twice its field, and 1
  ScaleKind scale_kind;
  int exponent;
  int most_level;  // if that is not the largest code
  bool has_levels;
  uint8_t levels[16];

  bool has_trits;  // codes are below 3, so five fit in a byte

  /// With a codebook, each run of 4 or 8 weights has the index of an entry, which has a nibble for each. A weight's
  /// code is then a sign that adds 8 to its nibble, and the sum picks from `levels`.
  size_t entry_size;
  int index_bits;

  /// No file has such a layout. Its codes are bytes, just as a kernel multiplies them.
  bool is_widened;

  bool operator==(const IntegerLayout&) const = default;
};

inline constexpr size_t super_block_size = 256;

namespace layouts {

/// Lists signed values as levels above `zero`.
consteval IntegerLayout with_values(IntegerLayout layout, const int (&values)[16]) {
  layout.has_levels = true;
  for (size_t code = 0; code < 16; ++code) layout.levels[code] = static_cast<uint8_t>(values[code] + layout.zero);
  return layout;
}

consteval IntegerLayout with_magnitudes(IntegerLayout layout, const int (&magnitudes)[8]) {
  int values[16] = {};
  for (size_t code = 0; code < 16; ++code) values[code] = code < 8 ? magnitudes[code] : -magnitudes[code - 8];
  return with_values(layout, values);
}

consteval IntegerLayout with_codebook(size_t group_size, int zero, int exponent, size_t entry_size, int index_bits,
                                      int sign_bits = 1) {
  return {.block_size = 256,
          .group_size = group_size,
          .bits = sign_bits,
          .zero = zero,
          .factor_bits = 4,
          .has_odd_factors = true,
          .exponent = exponent,
          .most_level = 2 * zero - 1,
          .entry_size = entry_size,
          .index_bits = index_bits};
}

inline constexpr int nonlinear_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

consteval IntegerLayout with_nonlinear_values(size_t block_size, int factor_bits) {
  return with_values({.block_size = block_size,
                      .group_size = 32,
                      .bits = 4,
                      .zero = 128,
                      .factor_bits = factor_bits,
                      .most_level = 255},
                     nonlinear_values);
}

/// The levels are twice the magnitudes of a float of 2 + 1 bits.
consteval IntegerLayout with_nibble_floats(size_t block_size, size_t group_size, ScaleKind scale_kind) {
  return with_magnitudes({.block_size = block_size,
                          .group_size = group_size,
                          .bits = 4,
                          .zero = 12,
                          .scale_kind = scale_kind,
                          .exponent = -1,
                          .most_level = 24},
                         {0, 1, 2, 3, 4, 6, 8, 12});
}

inline constexpr int two_bit_magnitudes[8] = {8, 25, 43};
/// -8, 0 or 8, and then one more, or with the nibble's top bit one less.
inline constexpr int shifted_trits[16] = {-7, 1, 9, 0, 0, 0, 0, 0, -9, -1, 7};

// The one list of the quantized types: each one's name in `layouts` and in `types`, and its layout.
// clang-format off
#define PUNA_FOR_EACH_QUANTIZED_TYPE(X) \
  X(q4_0, {.block_size = 32, .group_size = 32, .bits = 4, .zero = 8}) \
  X(q5_0, {.block_size = 32, .group_size = 32, .bits = 5, .zero = 16}) \
  X(q8_0, {.block_size = 32, .group_size = 32, .bits = 8, .zero = 128}) \
  X(q4_1, {.block_size = 32, .group_size = 32, .bits = 4, .minimums = true}) \
  X(q5_1, {.block_size = 32, .group_size = 32, .bits = 5, .minimums = true}) \
  X(q2_0, {.block_size = 64, .group_size = 64, .bits = 2, .zero = 1}) \
  X(q1_0, with_values({.block_size = 128, .group_size = 128, .bits = 1, .zero = 1, .most_level = 2}, {-1, 1})) \
  X(q2_k, {.block_size = 256, .group_size = 16, .bits = 2, .minimums = true, .factor_bits = 4}) \
  X(q3_k, {.block_size = 256, .group_size = 16, .bits = 3, .zero = 4, .factor_bits = 8}) \
  X(q4_k, {.block_size = 256, .group_size = 32, .bits = 4, .minimums = true, .factor_bits = 6}) \
  X(q5_k, {.block_size = 256, .group_size = 32, .bits = 5, .minimums = true, .factor_bits = 6}) \
  X(q6_k, {.block_size = 256, .group_size = 16, .bits = 6, .zero = 32, .factor_bits = 8}) \
  X(tq2_0, {.block_size = 256, .group_size = 32, .bits = 2, .zero = 1}) \
  X(tq1_0, {.block_size = 256, .group_size = 32, .bits = 2, .zero = 1, .has_trits = true}) \
  X(iq4_nl, with_nonlinear_values(32, 0)) \
  X(iq4_xs, with_nonlinear_values(256, 8)) \
  X(mxfp4, with_nibble_floats(32, 32, ScaleKind::exponent)) \
  X(nvfp4, with_nibble_floats(64, 16, ScaleKind::byte_float)) \
  X(iq1_s, with_values(with_codebook(32, 16, -3, 8, 12, 0), shifted_trits)) \
  X(iq1_m, with_values(with_codebook(16, 16, -3, 8, 12, 0), shifted_trits)) \
  X(iq2_xxs, with_magnitudes(with_codebook(32, 64, -3, 8, 8), two_bit_magnitudes)) \
  X(iq2_xs, with_magnitudes(with_codebook(16, 64, -3, 8, 9), two_bit_magnitudes)) \
  X(iq2_s, with_magnitudes(with_codebook(16, 64, -3, 8, 10), two_bit_magnitudes)) \
  X(iq3_xxs, with_magnitudes(with_codebook(32, 32, -1, 4, 8), {2, 6, 10, 14, 18, 22, 26, 31})) \
  X(iq3_s, with_magnitudes(with_codebook(32, 16, 0, 4, 9), {1, 3, 5, 7, 9, 11, 13, 15}))
// clang-format on

#define PUNA_DEFINE_LAYOUT(name, ...) inline constexpr IntegerLayout name = __VA_ARGS__;
PUNA_FOR_EACH_QUANTIZED_TYPE(PUNA_DEFINE_LAYOUT)

#define PUNA_NAME_LAYOUT(name, ...) name,
/// A back end has a kernel for each.
inline constexpr IntegerLayout all[] = {PUNA_FOR_EACH_QUANTIZED_TYPE(PUNA_NAME_LAYOUT)};
inline constexpr size_t count = sizeof(all) / sizeof(IntegerLayout);

}  // namespace layouts
}  // namespace puna
