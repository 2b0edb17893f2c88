#pragma once

#include <type_traits>

#include "backends/cuda/kernels/integer_slice.h"

// A slice of any format, which is all that the kernels know about tensor types.
namespace puna::cuda {

/// As IntegerSlice. Floats are read as they are needed, since a slice of them would fill the registers.
template <int format>
class FloatSlice {
 public:
  PUNA_DEVICE static size_t block_offset(int slice) { return times(slice, slice_columns * column_bytes); }
  static constexpr int slices_together = 1;
  static constexpr int pairs_together = format == f32_format ? 1 : 2;

  PUNA_DEVICE void fetch(const Matrix& /*matrix*/, const std::byte* panel, int slice, int quad) {
    first_ = panel + block_offset(slice) + quad * (format == f16_format ? 8 : 16);
  }

  PUNA_DEVICE void prepare() {}

  PUNA_DEVICE Words<4> halves(int pair, int row) const {
    Words<4> result;
    PUNA_UNROLL
    for (int word = 0; word < 4; ++word) {
      const int column = 8 * pair + word / 2 * 4 + word % 2;
      if constexpr (format == f16_format) {
        result.at[word] = pick_bytes(two_rows(column, row), two_rows(column + 2, row), row % 2 == 0 ? 0x5410 : 0x7632);
      } else {
        result.at[word] = to_halves(value(column, row), value(column + 2, row));
      }
    }
    return result;
  }

  PUNA_DEVICE void exact(int pair, int row, float (&values)[8]) const {
    PUNA_UNROLL
    for (int column = 0; column < 8; ++column) values[column] = value(8 * pair + column, row);
  }

 private:
  static constexpr int column_bytes = panel_rows * (format == f32_format ? 4 : 2);

  PUNA_DEVICE uint32_t two_rows(int column, int row) const {
    return load<Words<2>>(first_ + column * column_bytes).at[row / 2];
  }

  PUNA_DEVICE float value(int column, int row) const {
    if constexpr (format == f32_format) {
      return load<Floats<4>>(first_ + column * column_bytes).at[row];
    } else if constexpr (format == f16_format) {
      return row % 2 == 0 ? first_half(two_rows(column, row)) : second_half(two_rows(column, row));
    } else {
      const uint32_t two_columns = load<Words<4>>(first_ + column / 2 * line_bytes).at[row];
      return float_of(column % 2 == 0 ? two_columns << 16 : two_columns & 0xffff0000U);
    }
  }

  const std::byte* first_;
};

template <int format>
using Slice = std::conditional_t<(format < first_integer_format), FloatSlice<format>,
                                 IntegerSlice<format - first_integer_format>>;

PUNA_DEVICE const std::byte* find_panel(const Matrix& matrix, int expert, int panel) {
  const std::byte* first = matrix.is_slotted
                               ? reinterpret_cast<const std::byte* const*>(matrix.panels)[expert] + matrix.slot_offset
                               : matrix.panels + times(expert, matrix.panel_count) * matrix.panel_bytes;
  return first + times(panel, matrix.panel_bytes);
}

PUNA_DEVICE float multiplier_of(const Matrix& matrix, int expert) {
  return matrix.multipliers == nullptr ? 1 : matrix.multipliers[expert];
}

/// This lane's slice of a chunk. Past the last it takes that one again, where the inputs are zeros.
template <typename AnySlice>
PUNA_DEVICE void fetch_chunk(AnySlice& slice, const Matrix& matrix, const std::byte* panel, int chunk) {
  slice.fetch(matrix, panel, lesser(4 * chunk + quad_lane(), (matrix.columns - 1) / slice_columns), quad_index());
}

/// The blocks that hold a chunk, if the panel has it.
template <typename AnySlice>
PUNA_DEVICE void prefetch_chunk(const Matrix& matrix, const std::byte* panel, int chunk) {
  constexpr int slices = AnySlice::slices_together > 4 ? AnySlice::slices_together : 4;
  const size_t first = AnySlice::block_offset(4 * chunk);
  if (4 * chunk % slices != 0 || first >= matrix.panel_bytes) return;
  prefetch(panel + first, static_cast<int>(lesser(AnySlice::block_offset(slices), matrix.panel_bytes - first)));
}

/// Two steps of a panel, for the tensor cores. A lane's rows 2h and 2h + 1 are rows g and g + 8 of tile h.
class WeightTiles {
 public:
  template <typename AnySlice>
  PUNA_DEVICE void decode(const AnySlice& slice, int pair) {
    PUNA_UNROLL
    for (int row = 0; row < 4; ++row) {
      const Words<4> halves = slice.halves(pair, row);
      PUNA_UNROLL
      for (int word = 0; word < 4; ++word) tiles_[word / 2][row / 2][word % 2 * 2 + row % 2] = halves.at[word];
    }
  }

  /// With the inputs of row g. The sum of the lane's row r for input row 2t + i is `sums[r / 2][r % 2 * 2 + i]`.
  PUNA_DEVICE void multiply(const Words<4>& inputs, float (&sums)[2][4]) const {
    PUNA_UNROLL
    for (int step = 0; step < 2; ++step) {
      PUNA_UNROLL
      for (int tile = 0; tile < 2; ++tile)
        multiply_tiles(sums[tile], tiles_[step][tile], inputs.at[2 * step], inputs.at[2 * step + 1]);
    }
  }

 private:
  uint32_t tiles_[2][2][4];
};

}  // namespace puna::cuda

// Kernels are found by name, so each format needs a definition of its own. The spare ones are empty.
static_assert(puna::cuda::format_count <= 32);
// clang-format off
#define PUNA_FOR_EACH_FORMAT(X) \
  X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18) X(19) X(20) \
  X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31)
// clang-format on
