// Up to eight rows times a matrix, at the speed of memory. A block takes a panel, and its warps take turns at the
// chunks.
#include "backends/cuda/kernels/inputs.h"
#include "backends/cuda/kernels/slice.h"

namespace puna::cuda {
namespace {

/// How many of its chunks a warp asks the cache for ahead of time, and so while the last kernel is still running.
constexpr int chunks_ahead = 4;
/// Each warp stages its own chunk of the inputs, so that none waits for another. Its sums go there in the end.
constexpr int warp_floats = chunk_stride / 4;

/// Converts a chunk of each row, and gives the scales of rows 2t and 2t + 1.
PUNA_DEVICE void stage_inputs(const float* input, int rows, int columns, int chunk, std::byte* stage,
                              float (&scales)[2]) {
  sync_warp();
  PUNA_NO_UNROLL
  for (int row = 0; row < rows; ++row) {
    const Floats<4> step = load_input_step(input + times(row, columns), chunk, columns);
    const InputScale scale(warp_most(largest_magnitude(step)));
    store_input_step(stage + row * chunk_stride, step, scale.narrowing);
    PUNA_UNROLL
    for (int odd = 0; odd < 2; ++odd) scales[odd] = row == 2 * quad_lane() + odd ? scale.widening : scales[odd];
  }
  sync_warp();
}

/// Adds up the warps' sums in order. With a gate, the second half of them have its sums.
PUNA_DEVICE void finish_panel(const MatvecArguments& arguments, const Target& target, int panel, int expert,
                              const float (&totals)[2][4]) {
  auto* sums = reinterpret_cast<float*>(shared_memory());
  const int rows = arguments.rows;
  sync_warp();
  PUNA_UNROLL
  for (int odd = 0; odd < 2; ++odd) {
    const int row = 2 * quad_lane() + odd;
    if (row >= rows) continue;
    store(sums + (warp_index() * rows + row) * warp_floats + 4 * quad_index(),
          Floats<4>{{totals[0][odd], totals[0][2 + odd], totals[1][odd], totals[1][2 + odd]}});
  }
  sync_block();
  const bool is_gated = arguments.gate.panels != nullptr;
  const int warps = is_gated ? block_warps() / 2 : block_warps();
  const int column = panel * panel_rows + lane_index();
  if (column >= target.matrix.rows) return;
  for (int row = warp_index(); row < rows; row += block_warps()) {
    const auto total = [&](int first, const Matrix& matrix) {
      float sum = 0;
      for (int warp = first; warp < first + warps; ++warp)
        sum += sums[(warp * rows + row) * warp_floats + lane_index()];
      return sum * multiplier_of(matrix, expert);
    };
    end_product(target.ending, times(block_y() + row, target.matrix.rows) + column,
                times(expert, target.matrix.rows) + column, total(0, target.matrix), is_gated,
                is_gated ? total(warps, arguments.gate) : 0);
  }
}

template <int format>
PUNA_DEVICE void matvec(const MatvecArguments& arguments) {
  if constexpr (format < format_count) {
    start_next_kernel();
    const Target* target = arguments.targets;
    int panel_index = block_x();
    while (panel_index >= target->matrix.panel_count) panel_index -= target++->matrix.panel_count;
    const int warps = arguments.gate.panels != nullptr ? block_warps() / 2 : block_warps();
    const Matrix& matrix = warp_index() < warps ? target->matrix : arguments.gate;
    const int first_chunk = warp_index() & (warps - 1);
    const float* input = arguments.input;
    int expert = 0;
    if (arguments.chosen.choices != nullptr) {
      wait_for_last_kernel();
      expert = held_expert(arguments.chosen, block_y());
      if (expert < 0) return;
      input += times(block_y() / arguments.choices_per_input, matrix.columns);
    }
    const std::byte* panel = find_panel(matrix, expert, panel_index);
    for (int ahead = 0; ahead < chunks_ahead; ++ahead)
      prefetch_chunk<Slice<format>>(matrix, panel, first_chunk + ahead * warps);
    wait_for_last_kernel();

    std::byte* stage = shared_memory() + warp_index() * arguments.rows * chunk_stride;
    const std::byte* own_inputs = stage + lesser(quad_index(), arguments.rows - 1) * chunk_stride;
    float totals[2][4] = {};
    PUNA_NO_UNROLL
    for (int chunk = first_chunk; chunk * chunk_columns < matrix.columns; chunk += warps) {
      Slice<format> slice;
      fetch_chunk(slice, matrix, panel, chunk);
      prefetch_chunk<Slice<format>>(matrix, panel, chunk + chunks_ahead * warps);
      float scales[2] = {};
      stage_inputs(input, arguments.rows, matrix.columns, chunk, stage, scales);
      slice.prepare();
      float sums[2][4] = {};
      PUNA_UNROLL_BY(format == f32_format ? 2 : 4)
      for (int pair = 0; pair < 4; ++pair) {
        WeightTiles tiles;
        tiles.decode(slice, pair);
        tiles.multiply(load_input_pair(own_inputs, pair), sums);
      }
      PUNA_UNROLL
      for (int index = 0; index < 8; ++index)
        totals[index / 4][index % 4] += sums[index / 4][index % 4] * scales[index % 2];
    }
    finish_panel(arguments, *target, panel_index, expert, totals);
  }
}

}  // namespace

#define PUNA_MATVEC(format)                                                                   \
  PUNA_KERNEL(matvec_##format, MatvecArguments, MatvecArguments::most_warps* warp_lanes, 1) { \
    matvec<format>(arguments);                                                                \
  }
PUNA_FOR_EACH_FORMAT(PUNA_MATVEC)

}  // namespace puna::cuda
