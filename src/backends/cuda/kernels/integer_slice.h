#pragma once

#include "backends/cuda/kernels/common.h"
#include "backends/panels/layout.h"

// Decodes 32 columns of four rows of an integer panel. A word of those four rows is one load of 16 bytes.
namespace puna::cuda {

inline constexpr int line_bytes = 4 * panel_rows;

PUNA_DEVICE uint32_t in_every_byte(int bits) { return 0x01010101U * ((1U << bits) - 1); }

/// An array that is indexed by a variable would be moved from registers to memory.
template <typename Item, int count>
PUNA_DEVICE Item choose(const Item (&items)[count], int index) {
  Item chosen = items[0];
  PUNA_UNROLL
  for (int other = 1; other < count; ++other) chosen = index == other ? items[other] : chosen;
  return chosen;
}

/// The four fields of a step, one in each byte, from the word in which it starts and the next.
template <int bits>
PUNA_DEVICE uint32_t step_fields(uint32_t word, uint32_t next, int step) {
  const int shift = step * bits % 8;
  const uint32_t low = 8 % bits == 0 ? 0 : in_every_byte(greater(shift + bits - 8, 0));
  return ((word >> lesser(shift, 8 - bits) & ~low) | (next & low)) & in_every_byte(bits);
}

/// A step of fields whose number is known only when running.
template <int bits>
class FieldStep {
 public:
  PUNA_DEVICE void fetch(const std::byte* lines, int step) {
    step_ = step;
    word_ = load<Words<4>>(lines + step * bits / 8 * line_bytes);
    if constexpr (8 % bits != 0) next_ = load<Words<4>>(lines + (step * bits + bits - 1) / 8 * line_bytes);
  }

  PUNA_DEVICE uint32_t field(int row, int index) const {
    return step_fields<bits>(word_.at[row], 8 % bits == 0 ? 0 : next_.at[row], step_) >> 8 * index & 255;
  }

 private:
  Words<4> word_;
  Words<4> next_;
  int step_;
};

template <int index>
class IntegerSlice {
  using Parts = BlockParts<layouts::all[index]>;
  // Device code can read only those constants that are plain numbers.
  static constexpr IntegerLayout layout = layouts::all[index];
  static constexpr int block_slices = layout.block_size / slice_columns;
  static constexpr int group_size = layout.group_size;
  static constexpr int bits = layout.bits;
  static constexpr int zero = layout.zero;
  static constexpr int factor_bits = layout.factor_bits;
  static constexpr int entry_size = layout.entry_size;
  static constexpr bool has_minimums = layout.minimums;
  static constexpr bool has_odd_factors = layout.has_odd_factors;
  static constexpr bool has_levels = layout.has_levels;
  static constexpr bool has_trits = layout.has_trits;
  static constexpr ScaleKind scale_kind = layout.scale_kind;
  static constexpr float unit = 1.0F / (1 << -layout.exponent);
  template <int first>
  static constexpr uint32_t level_word = layout.levels[first] | layout.levels[first + 1] << 8 |
                                         layout.levels[first + 2] << 16 | uint32_t{layout.levels[first + 3]} << 24;

  /// Of a slice, each with its own scale.
  static constexpr int parts = group_size < slice_columns ? 2 : 1;
  static constexpr int scale_count = Parts::is_super ? 1 : parts;
  /// Bytes and trits are read as they are decoded, which saves registers.
  static constexpr int held_words = bits == 8 || has_trits ? 0 : bits;
  static constexpr int index_words = entry_size == 0 ? 0 : 8 / entry_size;

 public:
  /// Where a slice's block starts in its panel, and so where the one before it ends.
  PUNA_DEVICE static size_t block_offset(int slice) { return times(slice / block_slices, Parts::bytes * panel_rows); }
  static constexpr int slices_together = block_slices;
  /// How many pairs of steps a product decodes in one run of code. More would spill what they load.
  static constexpr int pairs_together = entry_size > 0 ? 1 : held_words == 0 || (has_minimums && parts > 1) ? 2 : 4;

  /// Starts the loads for rows 4 * quad and on.
  PUNA_DEVICE void fetch(const Matrix& matrix, const std::byte* panel, int slice, int quad) {
    const std::byte* block = panel + block_offset(slice);
    const std::byte* lines = block + 16 * quad;
    slice_ = slice % block_slices;
    codebook_ = matrix.codebook;
    codes_ = lines + Parts::codes_offset * panel_rows + (has_trits ? 0 : slice_ * bits * line_bytes);
    PUNA_UNROLL
    for (int word = 0; word < held_words; ++word) words_[word] = load<Words<4>>(codes_ + word * line_bytes);
    PUNA_UNROLL
    for (int word = 0; word < index_words; ++word) {
      indexes_[word] =
          load<Words<4>>(lines + Parts::indexes_offset * panel_rows + (slice_ * index_words + word) * line_bytes);
    }
    if constexpr (Parts::high_index_bits > 0)
      high_indexes_.fetch(lines + Parts::high_indexes_offset * panel_rows, slice_ * index_words / high_steps);
    const auto scale_line = [&](int line) {
      return load<ScaleBits>(block + (line * panel_rows + 4 * quad) * Parts::scale_bytes);
    };
    PUNA_UNROLL
    for (int part = 0; part < scale_count; ++part) scale_bits_[part] = scale_line(Parts::is_super ? 0 : group(part));
    if constexpr (has_minimums) minimum_bits_ = scale_line(Parts::scales);
    if constexpr (factor_bits > 0) {
      factors_.fetch(lines + Parts::factors_offset * panel_rows, group(0) / 4);
      if constexpr (has_minimums)
        minimum_factors_.fetch(lines + Parts::factors_offset * panel_rows, (Parts::groups + group(0)) / 4);
    }
  }

  /// The first use of what was fetched.
  PUNA_DEVICE void prepare() {
    PUNA_UNROLL
    for (int part = 0; part < parts; ++part) {
      PUNA_UNROLL
      for (int row = 0; row < 4; row += 2) {
        scales_[row / 2][part] = to_halves(scale(part, row), scale(part, row + 1));
        offsets_[row / 2][part] = to_halves(offset(part, row), offset(part, row + 1));
      }
    }
  }

  /// Columns 8 * pair and on of a row, in the order of inputs.h.
  PUNA_DEVICE Words<4> halves(int pair, int row) const {
    Words<4> result = levels(pair, row);
    const int part = pair * parts / 4;
    PUNA_UNROLL
    for (uint32_t& word : result.at)
      word = multiply_add_halves(word, spread_half(choose(scales_[row / 2], part), row % 2),
                                 has_minimums ? spread_half(choose(offsets_[row / 2], part), row % 2) : 0);
    return result;
  }

  /// The same without rounding, in the order of the columns.
  PUNA_DEVICE void exact(int pair, int row, float (&values)[8]) const {
    const Words<4> whole = levels(pair, row);
    const int part = pair * parts / 4;
    PUNA_UNROLL
    for (int word = 0; word < 4; ++word) {
      values[word / 2 * 4 + word % 2] = first_half(whole.at[word]) * scale(part, row) + offset(part, row);
      values[word / 2 * 4 + word % 2 + 2] = second_half(whole.at[word]) * scale(part, row) + offset(part, row);
    }
  }

 private:
  using ScaleBits = Words<Parts::scale_bytes>;
  /// Two steps of high bits, for entries of 4, are read as one of twice the width.
  static constexpr int high_steps = index_words == 2 ? 2 : 1;
  static constexpr int high_bits = Parts::high_index_bits;

  PUNA_DEVICE int group(int part) const { return (slice_ * slice_columns + part * group_size) / group_size; }
  /// Factors are in the order 0, 2, 1, 3.
  PUNA_DEVICE int factor_place(int part) const { return (group(part) & 1) << 1 | (group(part) >> 1 & 1); }

  PUNA_DEVICE static float scale_value(const ScaleBits& stored, int row) {
    if constexpr (scale_kind == ScaleKind::half) {
      return row % 2 == 0 ? first_half(stored.at[row / 2]) : second_half(stored.at[row / 2]);
    } else {
      const uint32_t byte = stored.at[0] >> 8 * row & 255;
      if constexpr (scale_kind == ScaleKind::exponent)
        return float_of(byte << 23);
      else
        return byte < 8 ? static_cast<float>(byte) / 512 : float_of((byte << 20) + (120U << 23));
    }
  }

  PUNA_DEVICE float scale(int part, int row) const {
    const float value = scale_value(scale_bits_[part % scale_count], row) * unit;
    if constexpr (factor_bits == 0) {
      return value;
    } else {
      const uint32_t field = factors_.field(row, factor_place(part));
      return value * static_cast<float>(static_cast<int8_t>(has_odd_factors ? 2 * field + 1 : field));
    }
  }

  PUNA_DEVICE float offset(int part, int row) const {
    if constexpr (!has_minimums) {
      return 0;
    } else if constexpr (factor_bits == 0) {
      return -scale_value(minimum_bits_, row);
    } else {
      return -scale_value(minimum_bits_, row) * static_cast<float>(minimum_factors_.field(row, factor_place(part)));
    }
  }

  /// level - zero, exactly.
  PUNA_DEVICE Words<4> levels(int pair, int row) const {
    if constexpr (entry_size > 0) {
      return look_up(entry_nibbles(pair, row));
    } else if constexpr (bits == 4 && has_levels) {
      return look_up(words_[pair].at[row]);
    } else if constexpr (bits == 4) {
      // Under 64, the bits of a high nibble count ones where they are.
      constexpr uint32_t halves_of_64 = 0x54005400U;
      Words<4> result;
      PUNA_UNROLL
      for (int odd = 0; odd < 2; ++odd) {
        const uint32_t word = words_[pair].at[row] >> 8 * odd;
        result.at[odd] =
            subtract_halves(mask_into(word, 0x000f000fU, halves_of_1024), halves_of_1024 + zero * 0x10001U);
        result.at[2 + odd] =
            subtract_halves(mask_into(word, 0x00f000f0U, halves_of_64), halves_of_64 + zero * 0x100010U);
      }
      return result;
    } else {
      const uint32_t first = step_levels(2 * pair, row);
      const uint32_t second = step_levels(2 * pair + 1, row);
      return {{bytes_to_halves<0, 2, zero>(first), bytes_to_halves<1, 3, zero>(first),
               bytes_to_halves<0, 2, zero>(second), bytes_to_halves<1, 3, zero>(second)}};
    }
  }

  PUNA_DEVICE uint32_t step_levels(int step, int row) const {
    if constexpr (has_trits) {
      const int place = 8 * slice_ + step;
      const uint32_t fractions = load<Words<4>>(codes_ + place / 5 * line_bytes).at[row];
      const uint32_t power = pick_bytes(0x1b090301U, 81, 0x7770 | place % 5);
      const auto digits = [&](uint32_t two) { return ((two & 0x00ff00ffU) * power & 0x00ff00ffU) * 3 & 0x03000300U; };
      return digits(fractions) >> 8 | digits(fractions >> 8);
    } else if constexpr (bits == 8) {
      return load<Words<4>>(codes_ + step * line_bytes).at[row];
    } else {
      const uint32_t codes = step_fields<bits>(choose(words_, step * bits / 8).at[row],
                                               choose(words_, (step * bits + bits - 1) / 8).at[row], step);
      static_assert(!has_levels || (bits == 1 && (level_word<0> & 255) == 0));
      return has_levels ? codes * (level_word<0> >> 8 & 255) : codes;
    }
  }

  PUNA_DEVICE uint32_t entry(int run, int row) const {
    uint32_t number = choose(indexes_, run / 4).at[row] >> 8 * (run % 4) & 255;
    if constexpr (high_bits > 0)
      number |= (high_indexes_.field(row, run % 4) >> run / 4 * high_bits & ((1 << high_bits) - 1)) << 8;
    return codebook_[number];
  }

  /// With their signs, laid out as a word of 4-bit codes.
  PUNA_DEVICE uint32_t entry_nibbles(int pair, int row) const {
    if constexpr (entry_size == 4) {
      const uint32_t signs = words_[0].at[row] >> 2 * pair;
      return entry(2 * pair, row) | entry(2 * pair + 1, row) << 4 | (signs & 0x01010101U) << 3 |
             (signs & 0x02020202U) << 6;
    } else if constexpr (bits > 0) {
      return entry(pair, row) | (words_[0].at[row] << (3 - pair) & 0x88888888U);
    } else {
      return entry(pair, row);
    }
  }

  PUNA_DEVICE static Words<4> look_up(uint32_t nibbles) {
    const uint32_t ordered = pick_bytes(nibbles, 0, 0x3120);
    Words<4> result;
    PUNA_UNROLL
    for (int odd = 0; odd < 2; ++odd) {
      const uint32_t picks = (ordered & 0x77777777U) >> 16 * odd;
      const uint32_t tables = mask_into(ordered >> 1, 0x44444444U, 0x32103210U) >> 16 * odd;
      const uint32_t bytes = pick_bytes(pick_bytes(level_word<0>, level_word<4>, picks),
                                        pick_bytes(level_word<8>, level_word<12>, picks), tables);
      result.at[odd] = bytes_to_halves<0, 2, zero>(bytes);
      result.at[2 + odd] = bytes_to_halves<1, 3, zero>(bytes);
    }
    return result;
  }

  int slice_;  // within its block
  const std::byte* codes_;
  const uint32_t* codebook_;
  Words<4> words_[held_words > 0 ? held_words : 1];
  Words<4> indexes_[index_words > 0 ? index_words : 1];
  FieldStep<(high_bits > 0 ? high_bits * high_steps : 8)> high_indexes_;
  FieldStep<(factor_bits > 0 ? factor_bits : 8)> factors_;
  FieldStep<(factor_bits > 0 ? factor_bits : 8)> minimum_factors_;
  ScaleBits scale_bits_[scale_count];
  ScaleBits minimum_bits_;
  uint32_t scales_[2][parts];
  uint32_t offsets_[2][parts];
};

}  // namespace puna::cuda
