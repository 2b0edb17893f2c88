#pragma once

#include <type_traits>
#include <utility>

#include "backends/cpu/kernels/integer_panel.h"

// Some codes are slow to read: trits, codebook indexes, and without a byte dot product those that straddle words, pick
// levels or move their signs, and even nibbles. With enough rows of input to repay it, a panel is first rewritten as
// the bytes that are multiplied, into memory that stays in the core's cache.
namespace puna::cpu::PUNA_ISA {

/// These have no step that `load_levels` could read alone.
template <IntegerLayout layout>
inline constexpr bool is_compressed = layout.has_trits || layout.entry_size > 0;

template <IntegerLayout layout>
inline constexpr IntegerLayout widened = {.block_size = layout.block_size,
                                          .group_size = layout.group_size,
                                          .bits = moves_signs<layout> ? parted_words : 8,
                                          .zero = layout.zero,
                                          .minimums = layout.minimums,
                                          .factor_bits = layout.factor_bits,
                                          .has_odd_factors = layout.has_odd_factors,
                                          .scale_kind = layout.scale_kind,
                                          .exponent = layout.exponent,
                                          .most_level = most_level<layout>,
                                          .is_widened = true};

/// The codes of a slice in a widened panel.
using SliceLevels = Words[slice_steps][panel_vectors];

template <IntegerLayout layout>
class PlainReader {
 public:
  PUNA_INLINE PlainReader(const std::byte* block, const uint32_t* /*codebook*/)
      : words_(block + BlockParts<layout>::codes_offset * panel_rows) {}

  /// Slices are read in order.
  PUNA_INLINE void read(size_t slice, SliceLevels& levels) const {
    PUNA_UNROLL
    for (size_t step = 0; step < slice_steps; ++step) {
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector)
        levels[step][vector] =
            load_levels<layout>(words_ + slice * layout.bits * word_bytes + vector * vector_bytes, step);
    }
  }

 private:
  const std::byte* words_;
};

template <IntegerLayout layout>
class TritReader {
 public:
  PUNA_INLINE TritReader(const std::byte* block, const uint32_t* /*codebook*/)
      : words_(block + BlockParts<layout>::codes_offset * panel_rows) {}

  PUNA_INLINE void read(size_t slice, SliceLevels& levels) {
    PUNA_UNROLL
    for (size_t index = 0; index < slice_steps; ++index) {
      const size_t step = slice * slice_steps + index;
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector) {
        // Vectors compare signed bytes, so a fraction is kept less 128. Tripling it keeps that so.
        UnsignedBytes& fractions = fractions_[vector];
        if (step % 5 == 0) {
          fractions = load<UnsignedBytes>(words_ + step / 5 * word_bytes + vector * vector_bytes) ^ 128;
        } else {
          fractions += fractions + fractions;
        }
        const auto centred = as<SignedBytes>(fractions);
        levels[index][vector] = as<Words>(-(centred > int8_t{85 - 128}) - (centred > int8_t{170 - 128}));
      }
    }
  }

 private:
  const std::byte* words_;
  UnsignedBytes fractions_[panel_vectors] = {};
};

template <IntegerLayout layout>
class CodebookReader {
 public:
  PUNA_INLINE CodebookReader(const std::byte* block, const uint32_t* codebook) : block_(block), codebook_(codebook) {
    if constexpr (Parts::high_index_bits > 0) join_indexes();
  }

  PUNA_INLINE void read(size_t slice, SliceLevels& levels) const {
    constexpr size_t entry_steps = layout.entry_size / 4;
    PUNA_UNROLL
    for (size_t step = 0; step < slice_steps; step += entry_steps) {
      const size_t run = step / entry_steps;
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector) {
        Words nibbles = entries(slice * slice_steps / entry_steps / 4 + run / 4, run % 4, vector);
        if constexpr (layout.bits > 0) {
          const auto signs =
              load<Words>(block_ + Parts::codes_offset * panel_rows + slice * word_bytes + vector * vector_bytes);
          nibbles |=
              (run < 3 ? signs << (3 - run) : signs >> (run - 3)) & (entry_steps == 2 ? 0x88888888U : 0x08080808U);
        }
        PUNA_UNROLL
        for (size_t half = 0; half < entry_steps; ++half) {
          levels[step + half][vector] =
              look_up(level_table<layout>.bytes, entry_steps == 1 ? nibbles : nibbles >> 4 * half & in_every_byte(4));
        }
      }
    }
  }

 private:
  using Parts = BlockParts<layout>;

  PUNA_INLINE void join_indexes() {
    PUNA_UNROLL
    for (size_t step = 0; step < Parts::indexes / 4; ++step) {
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector) {
        const std::byte* own = block_ + vector * vector_bytes;
        const Words low = load_step<8>(own + Parts::indexes_offset * panel_rows, step);
        const Words high = load_step<Parts::high_index_bits>(own + Parts::high_indexes_offset * panel_rows, step);
        store(indexes_[step][0][vector * lanes], (low & 0x00ff00ffU) | (high << 8 & 0xff00ff00U));
        store(indexes_[step][1][vector * lanes], (low >> 8 & 0x00ff00ffU) | (high & 0xff00ff00U));
      }
    }
  }

  /// Those of one of the four runs in a step of indexes.
  PUNA_INLINE Words entries(size_t step, size_t run, size_t vector) const {
    if constexpr (Parts::high_index_bits > 0)
      return gather(codebook_, &indexes_[step][run % 2][vector * lanes][run / 2]);
    const std::byte* words = block_ + Parts::indexes_offset * panel_rows + step * word_bytes + vector * vector_bytes;
    return gather(codebook_, reinterpret_cast<const uint8_t*>(words) + run);
  }

  /// One index is in each word. Loads into single lanes are as quick as a gather, which some processors do slowly.
  template <typename Index>
  PUNA_INLINE static Words gather(const uint32_t* table, const Index* indexes) {
    return [&]<size_t... lane>(std::index_sequence<lane...>) PUNA_INLINE_LAMBDA {
      return Words{table[load<Index>(reinterpret_cast<const std::byte*>(indexes) + 4 * lane)]...};
    }(std::make_index_sequence<lanes>());
  }

  const std::byte* block_;
  const uint32_t* codebook_;
  alignas(Words) uint16_t indexes_[Parts::indexes / 4][2][panel_rows][2];
};

template <IntegerLayout layout>
using Reader =
    std::conditional_t<layout.has_trits, TritReader<layout>,
                       std::conditional_t<is_compressed<layout>, CodebookReader<layout>, PlainReader<layout>>>;

/// Calls `visit(slice)` for each slice of a block. Trits need constant ones, since five steps share a word.
template <IntegerLayout layout, typename Visit>
PUNA_INLINE void for_each_slice(const Visit& visit) {
  if constexpr (layout.has_trits) {
    PUNA_UNROLL
    for (size_t slice = 0; slice < layout.block_size / slice_codes; ++slice) visit(slice);
  } else {
#pragma GCC unroll 1
    for (size_t slice = 0; slice < layout.block_size / slice_codes; ++slice) visit(slice);
  }
}

/// Writes a slice as `add_parted` reads it.
PUNA_INLINE void store_parted(const SliceLevels& levels, std::byte* target) {
  PUNA_UNROLL
  for (size_t vector = 0; vector < panel_vectors; ++vector, target += vector_bytes) {
    Ints negatives{};
    PUNA_UNROLL
    for (size_t step = 0; step < slice_steps; ++step) {
      const auto masks = as<UnsignedBytes>(as<SignedBytes>(levels[step][vector]) < 0);
      const auto magnitudes = as<Words>((as<UnsignedBytes>(levels[step][vector]) ^ masks) - masks);
      negatives = add_byte_products(negatives, magnitudes, as<Words>(-masks));
      store(target + 2 * step * word_bytes, magnitudes);
      store(target + (2 * step + 1) * word_bytes, masks);
    }
    store(target + (parted_words - 1) * word_bytes, negatives);
  }
}

template <IntegerLayout layout>
void widen(const std::byte* block, size_t columns, const uint32_t* codebook, std::byte* target) {
  constexpr size_t block_bytes = BlockParts<layout>::bytes * panel_rows;
  constexpr size_t head_bytes = BlockParts<widened<layout>>::codes_offset * panel_rows;
  Prefetcher prefetcher(block + prefetch_distance, block_bytes);
  for (; columns > 0; columns -= layout.block_size, block += block_bytes) {
    prefetcher.fetch<block_bytes>();
    __builtin_memcpy(target, block, head_bytes);
    target += head_bytes;
    Reader<layout> reader(block, codebook);
    for_each_slice<layout>([&](size_t slice) PUNA_INLINE_LAMBDA {
      SliceLevels levels;
      reader.read(slice, levels);
      if constexpr (moves_signs<layout>) {
        store_parted(levels, target);
      } else {
        PUNA_UNROLL
        for (size_t index = 0; index < slice_steps * panel_vectors; ++index)
          store(target + index * vector_bytes, levels[index / panel_vectors][index % panel_vectors]);
      }
      target += widened<layout>.bits * word_bytes;
    });
  }
}

/// The more that widening saves on each row, the fewer repay it.
template <IntegerLayout layout>
inline constexpr size_t least_widened_rows = []() -> size_t {
  if (is_compressed<layout>) return 2;
  if (has_byte_dot || lanes == 4) return SIZE_MAX;
  if (moves_signs<layout>) return 32;
  const bool straddles_words = __builtin_popcount(layout.bits) > 1;
  if (straddles_words || layout.has_levels) return 16;
  return BlockParts<layout>::is_super && layout.bits == 4 ? 48 : SIZE_MAX;
}();

/// `Multiplier<layout>::multiply` is the kernel for any number of rows.
template <template <IntegerLayout> typename Multiplier, IntegerLayout layout>
PUNA_INLINE MatrixKernel integer_kernel(const InputFormat& input) {
  MatrixKernel kernel{&input, integer_tile_rows, Multiplier<layout>::multiply};
  if constexpr (least_widened_rows<layout> != SIZE_MAX) {
    kernel.widening = {least_widened_rows<layout>, BlockParts<widened<layout>>::bytes, widen<layout>,
                       Multiplier<widened<layout>>::multiply};
  }
  return kernel;
}

}  // namespace puna::cpu::PUNA_ISA
