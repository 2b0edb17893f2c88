// Quantized weights times inputs of 8 bits. Sums within a block are exact integers.
#include "backends/cpu/kernels/vectors.h"

namespace puna::cpu::PUNA_ISA {
namespace {

constexpr size_t vector_bytes = sizeof(Words);
constexpr size_t word_bytes = panel_vectors * vector_bytes;  // one word of every row
/// The loops take 32 codes at a time, after which codes of any width end on a word.
constexpr size_t slice_codes = 32;
constexpr size_t slice_steps = slice_codes / 4;

template <size_t rows>
using TileSums = Ints[rows][panel_vectors];

constexpr uint32_t in_every_byte(int bits) { return 0x01010101U * ((1U << bits) - 1); }

/// The four fields of a step, one in each byte.
template <int bits>
PUNA_INLINE Words load_step(const std::byte* words, size_t step) {
  const std::byte* word = words + step * bits / 8 * word_bytes;
  const int shift = static_cast<int>(step * bits % 8);
  if (shift + bits <= 8) return load<Words>(word) >> shift & in_every_byte(bits);
  const Words high = load<Words>(word) >> (8 - bits);
  return (high ^ ((high ^ load<Words>(word + word_bytes)) & in_every_byte(shift + bits - 8))) & in_every_byte(bits);
}

/// Without a byte dot product, sums have 16 bits. Wide codes are then taken a nibble at a time.
template <int bits>
constexpr int planes = !has_byte_dot && bits > 6 ? 2 : 1;

/// How many steps are summed before their group's scale is applied, or before 16 bits could overflow.
template <IntegerLayout layout>
constexpr size_t run_steps =
    has_byte_dot || layout.bits / planes<layout.bits> <= 4 ? layout.group_size / 4 : size_t{128} >> layout.bits;

template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_run(const std::byte* words, size_t first_step, int plane, const std::byte* const* inputs,
                         size_t offset, TileSums<rows>& sums) {
  PUNA_UNROLL for (size_t step = first_step; step < first_step + run_steps<layout>; ++step) {
    Words codes[panel_vectors];
    PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
      codes[vector] = load_step<layout.bits>(words + vector * vector_bytes, step);
      if (planes<layout.bits> > 1) codes[vector] = codes[vector] >> (4 * plane) & in_every_byte(4);
    }
    PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
      const Words input = broadcast_word(inputs[row] + offset + 4 * step);
      PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
        sums[row][vector] = add_byte_products(sums[row][vector], codes[vector], input);
      }
    }
  }
}

/// A group's scale as `add_slice` takes it.
PUNA_INLINE Ints as_factor(Ints scale) { return has_byte_dot ? scale : (scale & 0xffff) | scale << 16; }

/// Adds the products of 32 codes to the totals, each group's times its factor.
template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_slice(const std::byte* words, const Ints (*factors)[panel_vectors], const std::byte* const* inputs,
                           size_t offset, TileSums<rows>& totals) {
  PUNA_UNROLL for (int plane = 0; plane < planes<layout.bits>; ++plane) {
    PUNA_UNROLL for (size_t step = 0; step < slice_steps; step += run_steps<layout>) {
      TileSums<rows> sums = {};
      add_run<layout>(words, step, plane, inputs, offset, sums);
      PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
        const Ints factor = factors[4 * step / layout.group_size][vector];
        PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
          Ints& total = totals[row][vector];
          total = has_byte_dot ? total + sums[row][vector] * factor
                               : add_pair_products(total, sums[row][vector], as<Ints>(as<Shorts>(factor) << 4 * plane));
        }
      }
    }
  }
}

PUNA_INLINE Floats load_scales(const std::byte* halves, size_t vector) {
  return from_halves(load<Halves>(halves + vector * sizeof(Halves)));
}

template <IntegerLayout layout, size_t rows>
[[gnu::noinline]] void multiply_blocks(const Tile& tile) {
  using Parts = BlockParts<layout>;
  constexpr size_t block_bytes = Parts::bytes * panel_rows;
  const std::byte* inputs[rows];
  PUNA_UNROLL for (size_t row = 0; row < rows; ++row) inputs[row] = tile.inputs[row];
  Prefetcher prefetcher(tile.ahead, block_bytes / tile.sharers);
  Floats results[rows][panel_vectors] = {};

  const std::byte* block = tile.panel;
  const size_t end = tile.columns / layout.block_size * sizeof(InputBlock);
  for (size_t offset = 0; offset < end; offset += sizeof(InputBlock), block += block_bytes) {
    prefetcher.fetch<block_bytes>();
    TileSums<rows> totals;
    PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
      const Words negated_sum = broadcast_word(inputs[row] + offset + offsetof(InputBlock, negated_sum));
      PUNA_UNROLL for (Ints& total : totals[row]) total = as<Ints>(negated_sum * uint32_t{layout.zero});
    }
    const std::byte* words = block + Parts::codes_offset * panel_rows;
    if constexpr (has_byte_dot) {
      add_run<layout>(words, 0, 0, inputs, offset, totals);
    } else {
      const Ints ones[panel_vectors] = {as_factor(Ints{} + 1), as_factor(Ints{} + 1)};
      add_slice<layout>(words, &ones, inputs, offset, totals);
    }
    const Floats scales[panel_vectors] = {load_scales(block, 0), load_scales(block, 1)};
    PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
      const auto input_scale = load<float>(inputs[row] + offset + offsetof(InputBlock, scale));
      PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
        results[row][vector] =
            multiply_add(to_floats(totals[row][vector]), scales[vector] * input_scale, results[row][vector]);
      }
    }
  }
  PUNA_UNROLL for (size_t index = 0; index < rows * panel_vectors; ++index) {
    store(tile.sums + index * lanes, results[index / panel_vectors][index % panel_vectors]);
  }
}

/// Factors 2 * pair and 2 * pair + 1 of a block, as 16-bit numbers.
template <IntegerLayout layout>
PUNA_INLINE Ints load_factor_pair(const std::byte* block, size_t vector, size_t pair) {
  using Parts = BlockParts<layout>;
  const Words step =
      load_step<Parts::factor_bits>(block + Parts::factors_offset * panel_rows + vector * vector_bytes, pair / 2);
  return as<Ints>(as<Shorts>(pair % 2 == 0 ? step << 8 : step) >> 8);
}

/// For each row, the sum over the groups of a factor times the sum of the group's inputs.
template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_offsets(const std::byte* block, size_t first_pair, const std::byte* const* inputs, size_t offset,
                             TileSums<rows>& sums) {
  offset += layout.group_size == 16 ? offsetof(InputSuperBlock, sums_of_16) : offsetof(InputSuperBlock, sums_of_32);
  PUNA_UNROLL for (size_t pair = 0; pair < BlockParts<layout>::groups / 2; ++pair) {
    Ints factors[panel_vectors];
    PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
      factors[vector] = load_factor_pair<layout>(block, vector, first_pair + pair);
      if (!layout.minimums) factors[vector] = as<Ints>(as<Shorts>(factors[vector]) * int16_t{-layout.zero});
    }
    PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
      const Ints input_sums = as<Ints>(broadcast_word(inputs[row] + offset + 4 * pair));
      PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
        sums[row][vector] = add_pair_products(sums[row][vector], factors[vector], input_sums);
      }
    }
  }
}

template <IntegerLayout layout, size_t rows>
[[gnu::noinline]] void multiply_super_blocks(const Tile& tile) {
  using Parts = BlockParts<layout>;
  constexpr size_t block_bytes = Parts::bytes * panel_rows;
  constexpr size_t slices = layout.block_size / slice_codes;
  const std::byte* inputs[rows];
  PUNA_UNROLL for (size_t row = 0; row < rows; ++row) inputs[row] = tile.inputs[row];
  Prefetcher prefetcher(tile.ahead, block_bytes / slices / tile.sharers);
  float* const results = tile.sums;
  PUNA_UNROLL for (size_t index = 0; index < rows * panel_vectors; ++index) store(results + index * lanes, Floats{});

  const std::byte* block = tile.panel;
  const size_t end = tile.columns / layout.block_size * sizeof(InputSuperBlock);
  for (size_t offset = 0; offset < end; offset += sizeof(InputSuperBlock), block += block_bytes) {
    Ints factors[Parts::groups][panel_vectors];
    PUNA_UNROLL for (size_t group = 0; group < Parts::groups; ++group) {
      PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
        const Ints pair = load_factor_pair<layout>(block, vector, group / 2);
        factors[group][vector] = as_factor((group % 2 == 0 ? pair << 16 : pair) >> 16);
      }
    }
    TileSums<rows> totals = {};
    if constexpr (layout.zero != 0) add_offsets<layout>(block, 0, inputs, offset, totals);
    const std::byte* words = block + Parts::codes_offset * panel_rows;
#pragma GCC unroll 1
    for (size_t slice = 0; slice < slices; ++slice, words += layout.bits * word_bytes) {
      prefetcher.fetch<block_bytes / slices>();
      add_slice<layout>(words, factors + slice * (Parts::groups / slices), inputs, offset + slice * slice_codes,
                        totals);
    }
    TileSums<rows> minimums = {};
    if constexpr (layout.minimums) add_offsets<layout>(block, Parts::groups / 2, inputs, offset, minimums);
    PUNA_UNROLL for (size_t vector = 0; vector < panel_vectors; ++vector) {
      const Floats scales = load_scales(block, vector);
      const Floats minimum_scales =
          layout.minimums ? -load_scales(block + Parts::minimum_scale_offset * panel_rows, vector) : Floats{};
      PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
        Floats sum = to_floats(totals[row][vector]) * scales;
        if (layout.minimums) sum = multiply_add(to_floats(minimums[row][vector]), minimum_scales, sum);
        const Floats input_scale = broadcast(load<float>(inputs[row] + offset + offsetof(InputSuperBlock, scale)));
        float* result = results + row * panel_rows + vector * lanes;
        store(result, multiply_add(sum, input_scale, load(result)));
      }
    }
  }
}

template <IntegerLayout layout>
void multiply(const Tile& tile) {
  with_rows<integer_tile_rows>(tile.rows, [&]<size_t rows> {
    if constexpr (layout.block_size == slice_codes) {
      multiply_blocks<layout, rows>(tile);
    } else {
      multiply_super_blocks<layout, rows>(tile);
    }
  });
}

template <size_t index = 0>
void add_layouts(Kernels& table) {
  if constexpr (index < integer_layout_count) {
    constexpr IntegerLayout layout = integer_layouts[index];
    table.integers[index] = {layout.block_size == slice_codes ? &block_input : &super_block_input, integer_tile_rows,
                             multiply<layout>};
    add_layouts<index + 1>(table);
  }
}

}  // namespace

void add_integer_kernels(Kernels& table) { add_layouts(table); }

}  // namespace puna::cpu::PUNA_ISA
