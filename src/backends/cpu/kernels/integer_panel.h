#pragma once

#include <utility>

#include "backends/cpu/kernels/vectors.h"

// Reading the codes of an integer panel, and summing their products with inputs of 8 bits. These sums are exact.
namespace puna::cpu::PUNA_ISA {

inline constexpr size_t vector_bytes = sizeof(Words);
inline constexpr size_t word_bytes = panel_vectors * vector_bytes;  // one word of every row
/// The loops take 32 codes at a time, after which codes of any width end on a word.
inline constexpr size_t slice_codes = 32;
inline constexpr size_t slice_steps = slice_codes / 4;

template <size_t rows>
using TileSums = Ints[rows][panel_vectors];

constexpr uint32_t in_every_byte(int bits) { return 0x01010101U * ((1U << bits) - 1); }

/// The four fields of a step, one in each byte.
template <int bits>
PUNA_INLINE Words load_step(const std::byte* words, size_t step) {
  const std::byte* word = words + step * bits / 8 * word_bytes;
  const int shift = static_cast<int>(step * bits % 8);
  if (bits == 8) return load<Words>(word);
  if (shift + bits <= 8) return load<Words>(word) >> shift & in_every_byte(bits);
  const Words high = load<Words>(word) >> (8 - bits);
  return (high ^ ((high ^ load<Words>(word + word_bytes)) & in_every_byte(shift + bits - 8))) & in_every_byte(bits);
}

template <IntegerLayout layout>
inline constexpr int most_level = layout.most_level != 0 ? layout.most_level : (1 << layout.bits) - 1;

/// Wide levels are taken less 128, as signed bytes, unless there is a dot product of unsigned ones. Without any, sums
/// have 16 bits, which hold two products only if a level's sign has moved to the input.
template <IntegerLayout layout>
inline constexpr int level_shift = (are_codes_signed || !has_byte_dot) && most_level<layout> > 127 ? 128 : 0;
template <IntegerLayout layout>
inline constexpr bool moves_signs = !has_byte_dot && level_shift<layout> != 0;
template <IntegerLayout layout>
inline constexpr int zero_level = layout.zero - level_shift<layout>;

/// The steps of a slice that share a scale or a factor.
template <IntegerLayout layout>
inline constexpr size_t part_steps = layout.group_size < slice_codes ? layout.group_size / 4 : slice_steps;

/// If a sum starts from -zero times its inputs, each product counts as (level - zero) * input. Twice as many of those
/// fit in 16 bits, which makes a whole group, and the zero costs no multiplication.
template <IntegerLayout layout>
inline constexpr bool is_centred =
    !has_byte_dot && BlockParts<layout>::is_super && layout.group_size == 16 && !layout.minimums &&
    layout.zero == CentredInputBlock::zero && most_level<layout> < 2 * layout.zero;

/// How many of a part's steps are summed before 16 bits could overflow.
template <IntegerLayout layout>
inline constexpr size_t run_steps = [] {
  const int largest = is_centred<layout> ? layout.zero : most_level<layout> - level_shift<layout>;
  size_t steps = part_steps<layout>;
  while (!has_byte_dot && steps * 2 * 127 * largest > 32767) steps /= 2;
  return steps;
}();

/// Narrower codes take longer to multiply than to read, even for one row.
template <IntegerLayout layout, size_t rows>
inline constexpr bool waits_on_memory = rows == 1 && layout.bits > 2;

struct LevelTable {
  uint8_t bytes[16];
};

template <IntegerLayout layout>
inline constexpr LevelTable level_table = [] {
  LevelTable table{};
  for (size_t code = 0; code < 16; ++code) table.bytes[code] = layout.levels[code] ^ level_shift<layout>;
  return table;
}();

template <IntegerLayout layout>
PUNA_INLINE Words load_levels(const std::byte* words, size_t step) {
  const Words codes = load_step<layout.bits>(words, step);
  if constexpr (layout.has_levels) return look_up(level_table<layout>.bytes, codes);
  return layout.is_widened ? codes : codes ^ level_shift<layout> * in_every_byte(1);
}

template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_run(const std::byte* words, size_t first_step, const std::byte* const* inputs, size_t offset,
                         TileSums<rows>& sums) {
#ifdef PUNA_HAS_BYTE_STEPS
  offset += 4 * first_step;
  PUNA_UNROLL
  for (size_t vector = 0; vector < panel_vectors; ++vector) {
    Words codes[run_steps<layout>];
    PUNA_UNROLL
    for (size_t step = 0; step < run_steps<layout>; ++step)
      codes[step] = load_levels<layout>(words + vector * vector_bytes, first_step + step);
    size_t row = 0;
#ifdef PUNA_HAS_BYTE_MATRIX
    PUNA_UNROLL
    for (; row + 1 < rows; row += 2)
      add_byte_matrix(codes, inputs[row] + offset, inputs[row + 1] + offset, sums[row][vector], sums[row + 1][vector]);
#endif
    PUNA_UNROLL
    for (; row < rows; ++row) sums[row][vector] = add_byte_steps(sums[row][vector], codes, inputs[row] + offset);
  }
#else
  PUNA_UNROLL
  for (size_t step = first_step; step < first_step + run_steps<layout>; ++step) {
    Words codes[panel_vectors];
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector)
      codes[vector] = load_levels<layout>(words + vector * vector_bytes, step);
    PUNA_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      const Words input = broadcast_word(inputs[row] + offset + 4 * step);
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector)
        sums[row][vector] = add_byte_products(sums[row][vector], codes[vector], input);
    }
  }
#endif
}

/// For levels so wide that each pair of products must leave its 16 bits at once.
template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_step(const std::byte* words, size_t step, const Ints (&factors)[panel_vectors],
                          const std::byte* const* inputs, size_t offset, TileSums<rows>& totals) {
  const Words codes[panel_vectors] = {load_levels<layout>(words, step),
                                      load_levels<layout>(words + vector_bytes, step)};
  PUNA_UNROLL
  for (size_t row = 0; row < rows; ++row) {
    const Words input = broadcast_word(inputs[row] + offset + 4 * step);
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector) {
      const Ints pairs = moves_signs<layout> ? signed_byte_products(codes[vector], input)
                                             : add_byte_products(Ints{}, codes[vector], input);
      totals[row][vector] = in_order(add_pair_products(totals[row][vector], pairs, factors[vector]));
    }
  }
}

/// A widened slice of levels that move their signs has this many words: the magnitude and the sign mask of each step,
/// and then the sum of the magnitudes of its negative levels.
inline constexpr int parted_words = 2 * slice_steps + 1;

/// Flipping an input's bits is cheaper than negating it, and gives one less. The last word makes up for that.
template <size_t rows>
PUNA_INLINE void add_parted(const std::byte* words, const Ints (&factors)[panel_vectors],
                            const std::byte* const* inputs, size_t offset, TileSums<rows>& totals) {
  PUNA_UNROLL
  for (size_t vector = 0; vector < panel_vectors; ++vector) {
    const auto negatives = load<Ints>(words + (parted_words - 1) * word_bytes + vector * vector_bytes);
    const Ints shortfall = add_pair_products(Ints{}, negatives, factors[vector]);
    PUNA_UNROLL
    for (size_t row = 0; row < rows; ++row) totals[row][vector] += shortfall;
  }
  PUNA_UNROLL
  for (size_t step = 0; step < slice_steps; ++step, words += 2 * word_bytes) {
    PUNA_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      const Words input = broadcast_word(inputs[row] + offset + 4 * step);
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector) {
        const std::byte* own = words + vector * vector_bytes;
        const Ints pairs = add_byte_products(Ints{}, load<Words>(own), input ^ load<Words>(own + word_bytes));
        totals[row][vector] = in_order(add_pair_products(totals[row][vector], pairs, factors[vector]));
      }
    }
  }
}

/// One of each lane's two 16-bit scales, as `add_part` takes it: without a byte dot product, in both places.
PUNA_INLINE Ints as_factor(Ints pairs, size_t which) {
  if (has_byte_dot) return (which == 0 ? pairs << 16 : pairs) >> 16;
  return [&]<size_t... place>(std::index_sequence<place...>) PUNA_INLINE_LAMBDA {
    const auto scales = as<Shorts>(pairs);
    return as<Ints>(which == 0 ? __builtin_shufflevector(scales, scales, (place / 2 * 2)...)
                               : __builtin_shufflevector(scales, scales, (place / 2 * 2 + 1)...));
  }(std::make_index_sequence<2 * lanes>());
}

template <size_t rows>
PUNA_INLINE void add_multiples(const TileSums<rows>& sums, const Ints (&factors)[panel_vectors],
                               TileSums<rows>& totals) {
  PUNA_UNROLL
  for (size_t vector = 0; vector < panel_vectors; ++vector) {
    PUNA_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      Ints& total = totals[row][vector];
      total = has_byte_dot ? total + sums[row][vector] * factors[vector]
                           : add_pair_products(total, sums[row][vector], factors[vector]);
    }
  }
}

/// Adds the products of one part of a slice to the totals, times its factors.
template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_part(const std::byte* words, size_t part, const Ints (&factors)[panel_vectors],
                          const std::byte* const* inputs, size_t offset, TileSums<rows>& totals) {
  const size_t first = part * part_steps<layout>;
  if constexpr (layout.bits == parted_words) return add_parted(words, factors, inputs, offset, totals);
  if constexpr (has_byte_dot && layout.factor_bits == 0) return add_run<layout>(words, first, inputs, offset, totals);
  PUNA_UNROLL
  for (size_t step = first; step < first + part_steps<layout>; step += run_steps<layout>) {
    if constexpr (!has_byte_dot && run_steps<layout> == 1) {
      add_step<layout>(words, step, factors, inputs, offset, totals);
    } else {
      TileSums<rows> sums = {};
      add_run<layout>(words, step, inputs, offset, sums);
      add_multiples(sums, factors, totals);
    }
  }
}

/// Scale `index` of a block, for one vector of rows. An exponent of 0 gives 0 in place of 2^-127.
template <IntegerLayout layout>
PUNA_INLINE Floats load_scales(const std::byte* block, size_t index, size_t vector) {
  const std::byte* bytes = block + (index * panel_rows + vector * lanes) * BlockParts<layout>::scale_bytes;
  constexpr float unit = 1.0F / (1 << -layout.exponent);
  if constexpr (layout.scale_kind == ScaleKind::exponent)
    return as<Floats>((as<Words>(widen_bytes(bytes)) & 255U) << 23) * unit;
  if constexpr (layout.scale_kind == ScaleKind::byte_float) {
    const Ints bits = widen_bytes(bytes);
    return bits < 8 ? to_floats(bits) * (unit / 512) : as<Floats>((bits << 20) + ((120 + layout.exponent) << 23));
  }
  return layout.exponent == 0 ? from_halves(load<Halves>(bytes)) : from_halves(load<Halves>(bytes)) * unit;
}

/// Calls `visit.operator()<layout>(index)` for each of `layouts::all`.
template <size_t index = 0, typename Visit>
PUNA_INLINE void for_each_layout(const Visit& visit) {
  if constexpr (index < layouts::count) {
    visit.template operator()<layouts::all[index]>(index);
    for_each_layout<index + 1>(visit);
  }
}

}  // namespace puna::cpu::PUNA_ISA
