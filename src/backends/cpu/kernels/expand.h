#pragma once

#include "backends/cpu/kernels/integer_panel.h"

// Panels of trits and of codebook indexes are as small as their files, but slow to read. Each is rewritten with plain
// codes as it is needed, into memory that stays in the core's cache.
namespace puna::cpu::PUNA_ISA {

template <IntegerLayout layout>
inline constexpr IntegerLayout expanded = layout.has_trits ? layouts::tq2_0
                                                           : IntegerLayout{.block_size = layout.block_size,
                                                                           .group_size = layout.group_size,
                                                                           .bits = 8,
                                                                           .zero = layout.zero,
                                                                           .factor_bits = 8,
                                                                           .exponent = layout.exponent,
                                                                           .most_level = layout.most_level,
                                                                           .is_expanded = true};

/// Without a byte dot product, codes that straddle words or pick levels are a large part of the work, so a prompt reads
/// them only once.
template <IntegerLayout layout>
inline constexpr bool is_worth_widening = !has_byte_dot && lanes > 4 && (8 % layout.bits != 0 || layout.has_levels);

template <IntegerLayout layout>
inline constexpr IntegerLayout widened = {.block_size = layout.block_size,
                                          .group_size = layout.group_size,
                                          .bits = 8,
                                          .zero = layout.zero,
                                          .minimums = layout.minimums,
                                          .factor_bits = layout.factor_bits,
                                          .scale_kind = layout.scale_kind,
                                          .exponent = layout.exponent,
                                          .most_level = most_level<layout>,
                                          .is_expanded = true};

template <IntegerLayout layout>
void widen(const std::byte* block, size_t columns, const uint32_t* /*codebook*/, std::byte* target) {
  constexpr size_t head_bytes = BlockParts<layout>::codes_offset * panel_rows;
  for (; columns > 0; columns -= layout.block_size) {
    __builtin_memcpy(target, block, head_bytes);
    block += head_bytes;
    target += head_bytes;
    for (size_t slice = 0; slice < layout.block_size / slice_codes; ++slice, block += layout.bits * word_bytes) {
      PUNA_UNROLL for (size_t index = 0; index < slice_steps; ++index) {
        PUNA_UNROLL for (size_t own = 0; own < word_bytes; own += vector_bytes, target += vector_bytes) {
          store(target, load_levels<layout>(block + own, index));
        }
      }
    }
  }
}

/// One vector of rows.
PUNA_INLINE void expand_trits(const std::byte* words, std::byte* target) {
  using Pairs = uint16_t __attribute__((vector_size(sizeof(Words))));
  Pairs even{};
  Pairs odd{};
  Pairs codes{};
#pragma GCC unroll 64
  for (size_t step = 0; step < super_block_size / 4; ++step) {
    if (step % 5 == 0) {
      even = load<Pairs>(words + step / 5 * word_bytes);
      odd = even >> 8;
    }
    even = (even & 255) * 3;
    odd = (odd & 255) * 3;
    codes |= (even >> 8 | (odd & 0xff00)) << 2 * (step % 4);
    if (step % 4 < 3) continue;
    store(target + step / 4 * word_bytes, codes);
    codes = Pairs{};
  }
}

/// Replaces each index of a block by its entry. Scalar loads are as quick as a gather on most processors.
template <IntegerLayout layout>
PUNA_INLINE void look_up_entries(const std::byte* block, const uint32_t* codebook, uint32_t* entries) {
  using Parts = BlockParts<layout>;
  PUNA_UNROLL for (size_t step = 0; step < Parts::indexes / 4; ++step) {
    PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
      const Words low = load_step<8>(block + Parts::indexes_offset * panel_rows + vector * vector_bytes, step);
      Words pairs[2] = {low & 0x00ff00ffU, low >> 8 & 0x00ff00ffU};
      if constexpr (Parts::high_index_bits > 0) {
        const Words high = load_step<Parts::high_index_bits>(
            block + Parts::high_indexes_offset * panel_rows + vector * vector_bytes, step);
        pairs[0] |= high << 8 & 0xff00ff00U;
        pairs[1] |= high & 0xff00ff00U;
      }
      PUNA_UNROLL for (size_t run = 0; run < 4; ++run) {
        store(entries + (4 * step + run) * panel_rows + vector * lanes,
              run < 2 ? pairs[run] & 0xffffU : pairs[run - 2] >> 16);
      }
    }
  }
  PUNA_UNROLL for (size_t index = 0; index < Parts::indexes * panel_rows; ++index) {
    uint32_t entry = codebook[entries[index]];
    asm("" : "+r"(entry));  // keeps the compiler from building vectors lane by lane, which is slower
    entries[index] = entry;
  }
}

template <IntegerLayout layout>
PUNA_INLINE void expand_entries(const std::byte* block, const uint32_t* codebook, std::byte* target) {
  using Parts = BlockParts<layout>;
  using Target = BlockParts<expanded<layout>>;
  alignas(Words) uint32_t entries[Parts::indexes * panel_rows];
  look_up_entries<layout>(block, codebook, entries);
  PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
    const size_t own = vector * vector_bytes;
    PUNA_UNROLL for (size_t step = 0; step < Parts::factors / 4; ++step) {
      const Words halved = load_step<layout.factor_bits>(block + Parts::factors_offset * panel_rows + own, step);
      store(target + Target::factors_offset * panel_rows + step * word_bytes + own, halved << 1 | in_every_byte(1));
    }
    for (size_t slice = 0; slice < layout.block_size / slice_codes; ++slice) {
      Words signs{};
      if (layout.bits > 0) signs = load<Words>(block + Parts::codes_offset * panel_rows + slice * word_bytes + own);
      PUNA_UNROLL for (size_t step = 0; step < slice_steps; ++step) {
        const size_t run = (slice * slice_codes + 4 * step) / layout.entry_size;
        Words nibbles = load<Words>(entries + run * panel_rows + vector * lanes);
        if (layout.entry_size == 8) nibbles = nibbles >> step % 2 * 4 & in_every_byte(4);
        nibbles |= (step < 3 ? signs << (3 - step) : signs >> (step - 3)) & 8 * in_every_byte(1);
        store(target + Target::codes_offset * panel_rows + (slice * slice_steps + step) * word_bytes + own,
              look_up(level_table<layout>.bytes, nibbles));
      }
    }
  }
}

template <IntegerLayout layout>
void expand(const std::byte* block, size_t columns, const uint32_t* codebook, std::byte* target) {
  using Target = BlockParts<expanded<layout>>;
  constexpr size_t block_bytes = BlockParts<layout>::bytes * panel_rows;
  Prefetcher prefetcher(block + prefetch_distance, block_bytes);
  for (; columns > 0; columns -= layout.block_size, block += block_bytes, target += Target::bytes * panel_rows) {
    prefetcher.fetch<block_bytes>();
    __builtin_memcpy(target, block, sizeof(Half) * panel_rows);
    if constexpr (layout.has_trits) {
      for (size_t own = Target::codes_offset * panel_rows; own < Target::codes_offset * panel_rows + word_bytes;
           own += vector_bytes)
        expand_trits(block + own, target + own);
    } else {
      expand_entries<layout>(block, codebook, target);
    }
  }
}

}  // namespace puna::cpu::PUNA_ISA
