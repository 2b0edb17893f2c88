#pragma once

#include <cstddef>

#include "quant/tensor_type.h"

// How weights and inputs lie in memory for the matrix kernels.
//
// A matrix is cut into panels of as many rows as two vectors have lanes. Each lane computes one output, so no sum
// ever crosses lanes, and one token takes the same steps as five hundred.
//
// A float panel is [columns][rows]. A BF16 panel is [columns / 2][rows][2].
//
// An integer panel is a run of blocks. A block holds, each for all rows: the scales and any minimum scales as halves,
// then the words of its group factors, then the words of its codes. A word is four bytes, and a *step* is four
// consecutive fields (codes or factors), one in each byte. Steps of fewer than 8 bits follow one another through the
// bits of a byte and on into the same byte of the next word. A field that straddles two words has its high bits in the
// first, so that its low bits need no shift.
//
// Kernels include this file, so it defines no function that could be emitted.
namespace puna::cpu {

/// Each has its own multiplication kernel.
inline constexpr IntegerLayout integer_layouts[] = {
    {.block_size = 32, .group_size = 32, .bits = 4, .zero = 8},
    {.block_size = 32, .group_size = 32, .bits = 5, .zero = 16},
    {.block_size = 32, .group_size = 32, .bits = 8, .zero = 128},
    {.block_size = 256, .group_size = 32, .bits = 4, .minimums = true},
    {.block_size = 256, .group_size = 32, .bits = 5, .minimums = true},
    {.block_size = 256, .group_size = 16, .bits = 6, .zero = 32},
};
inline constexpr size_t integer_layout_count = sizeof(integer_layouts) / sizeof(IntegerLayout);

/// The parts of a block, in bytes for each row of the panel.
template <IntegerLayout layout>
struct BlockParts {
  static constexpr size_t groups = layout.block_size / layout.group_size;
  /// Group scales and then group minimums. Within a step they are in the order 0, 2, 1, 3, so that masking out the
  /// odd or the even bytes leaves two neighbours as 16-bit numbers.
  static constexpr size_t factors = groups == 1 ? 0 : layout.minimums ? 2 * groups : groups;
  static constexpr int factor_bits = layout.minimums ? 6 : 8;

  static constexpr size_t minimum_scale_offset = sizeof(Half);
  static constexpr size_t factors_offset = (layout.minimums ? 2 : 1) * sizeof(Half);
  static constexpr size_t codes_offset = factors_offset + factors * factor_bits / 8;
  static constexpr size_t bytes = codes_offset + layout.block_size * layout.bits / 8;
};

/// 32 inputs, each scale * code.
struct InputBlock {
  int8_t codes[32];
  float scale;
  int32_t negated_sum;
};

/// 256 inputs, for super-block weights.
struct InputSuperBlock {
  int8_t codes[256];
  int16_t sums_of_16[16];
  int16_t sums_of_32[8];
  float scale;
};

}  // namespace puna::cpu
