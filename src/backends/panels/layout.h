#pragma once

#include <cstddef>

#include "base/half.h"
#include "quant/layouts.h"

// How weights lie in memory for the matrix kernels of every device.
//
// A matrix is cut into panels of a few rows: as many as two of the CPU's vectors have lanes, or 32 on a GPU.
//
// A float panel is [columns][rows]. A BF16 panel is [columns / 2][rows][2].
//
// An integer panel is a run of blocks. A block holds, each for all rows: its scales, any minimum scale, the words of
// its group factors, those of any codebook indexes, and those of its codes. A word is four bytes, and a *step* is four
// consecutive fields, one in each byte. Steps of fewer than 8 bits follow one another through the bits of a byte and on
// into the same byte of the next word. A field that straddles two words has its high bits in the first, so that its low
// bits need no shift. Five steps of trits are the digits, in base 3, of bytes that are fractions of 256.
// The signs for codebook entries of 8 have the even steps of a word in its low nibbles, to match the entries.
//
// Kernels include this file, so it defines no function that could be emitted.
namespace puna {

/// The parts of a block, in bytes for each row of the panel.
template <IntegerLayout layout>
struct BlockParts {
  static constexpr bool is_super = layout.block_size == super_block_size;
  static constexpr size_t groups = layout.block_size / layout.group_size;
  static constexpr size_t scales = is_super ? 1 : groups;
  static constexpr size_t scale_bytes = layout.scale_kind == ScaleKind::half ? sizeof(Half) : 1;
  /// Group scales and then group minimums. Within a step they are in the order 0, 2, 1, 3, so that masking out the
  /// odd or the even bytes leaves two neighbours as 16-bit numbers. Odd scales are kept without their lowest bit.
  static constexpr size_t factors = layout.factor_bits == 0 ? 0 : layout.minimums ? 2 * groups : groups;
  /// Their low bytes come first, and then their other bits.
  static constexpr size_t indexes = layout.entry_size == 0 ? 0 : layout.block_size / layout.entry_size;
  static constexpr int high_index_bits = indexes == 0 ? 0 : layout.index_bits - 8;

  static constexpr size_t minimum_scale_offset = scales * scale_bytes;
  static constexpr size_t factors_offset = minimum_scale_offset + (layout.minimums ? sizeof(Half) : 0);
  static constexpr size_t indexes_offset = factors_offset + factors * layout.factor_bits / 8;
  static constexpr size_t high_indexes_offset = indexes_offset + indexes;
  static constexpr size_t codes_offset = high_indexes_offset + indexes * high_index_bits / 8;
  static constexpr size_t bytes = codes_offset + (layout.has_trits ? 52 : layout.block_size * layout.bits / 8);
};

}  // namespace puna
