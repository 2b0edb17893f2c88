// What comes before and after a product, whatever its format.
#include "backends/cuda/kernels/inputs.h"

namespace puna::cuda {

PUNA_KERNEL(narrow, NarrowArguments, 256, 1) {
  take_turn();
  const int chunks = count_parts(arguments.columns, chunk_columns);
  const float* row = arguments.input + times(block_x(), arguments.columns);
  uint32_t largest = 0;
  for (int chunk = warp_index(); chunk < chunks; chunk += block_warps())
    largest = greater(largest, largest_magnitude(load_input_step(row, chunk, arguments.columns)));
  const InputScale scale(warp_most(gather_warps(warp_most(largest))));
  if (thread_index() == 0) arguments.scales[block_x()] = scale.widening;
  for (int chunk = warp_index(); chunk < chunks; chunk += block_warps()) {
    store_input_step(arguments.halves + (times(block_x(), chunks) + chunk) * chunk_bytes,
                     load_input_step(row, chunk, arguments.columns), scale.narrowing);
  }
}

PUNA_KERNEL(finish, FinishArguments, 256, 1) {
  take_turn();
  const size_t index = element_index();
  if (index >= arguments.count) return;
  const int expert = arguments.chosen.choices != nullptr ? held_expert(arguments.chosen, index / arguments.width) : 0;
  if (expert < 0) return;
  float sum = 0;
  float gate = 0;
  for (int split = 0; split < arguments.splits; ++split) {
    sum += arguments.sums[times(split, arguments.count) + index];
    gate += or_zero(arguments.gates, times(split, arguments.count) + index);
  }
  end_product(arguments.ending, index, times(expert, arguments.width) + index % arguments.width, sum,
              arguments.gates != nullptr, gate);
}

PUNA_KERNEL(cycle, CycleArguments, 256, 1) {
  take_turn();
  const size_t index = element_index();
  if (index < arguments.count) arguments.output[index] = static_cast<int32_t>(index % arguments.period);
}

/// The order within an expert varies from run to run, but no row's product depends on its place in a tile.
PUNA_KERNEL(group, GroupArguments, 1024, 1) {
  take_turn();
  constexpr int tile_rows = MatmulArguments::tile_rows;
  auto* counts = reinterpret_cast<int32_t*>(shared_memory());
  const int experts = arguments.chosen.experts;
  int32_t* places = counts + experts;
  for (int expert = thread_index(); expert < experts; expert += block_threads()) counts[expert] = 0;
  for (int tile = thread_index(); tile < arguments.tile_count; tile += block_threads()) arguments.tiles[tile] = {};
  sync_block();
  for (int index = thread_index(); index < arguments.choice_count; index += block_threads()) {
    if (const int expert = held_expert(arguments.chosen, index); expert >= 0) atomic_add(counts + expert, 1);
  }
  sync_block();
  for (int expert = thread_index(); expert < experts; expert += block_threads()) {
    int first = 0;
    int tile = 0;
    for (int earlier = 0; earlier < expert; ++earlier) {
      first += counts[earlier];
      tile += count_parts(counts[earlier], tile_rows);
    }
    places[expert] = first;
    arguments.counts[expert] = counts[expert];
    for (int done = 0; done < counts[expert]; done += tile_rows)
      arguments.tiles[tile++] = {expert, first + done, lesser(tile_rows, counts[expert] - done)};
  }
  sync_block();
  for (int index = thread_index(); index < arguments.choice_count; index += block_threads()) {
    if (const int expert = held_expert(arguments.chosen, index); expert >= 0)
      arguments.order[atomic_add(places + expert, 1)] = index;
  }
}

PUNA_KERNEL(mix, MixArguments, 256, 1) {
  take_turn();
  const size_t index = element_index();
  if (index >= arguments.count) return;
  const size_t first = index / arguments.width * arguments.choices;
  float sum = or_zero(arguments.residual, index);
  for (size_t choice = first; choice < first + arguments.choices; ++choice) {
    if (held_expert(arguments.chosen, choice) < 0) continue;
    sum += arguments.shares[choice] * arguments.products[choice * arguments.width + index % arguments.width];
  }
  arguments.output[index] = sum;
}

/// It reads in the source's order, since the bus is slow at scattered reads.
PUNA_KERNEL(fetch, FetchArguments, 1024, 1) {
  take_turn();
  constexpr int unit = sizeof(Words<2>);
  const int expert = block_x() / arguments.panel_count;
  if (arguments.counts != nullptr && arguments.counts[expert] == 0) return;
  const int rows = arguments.source_rows;
  std::byte* target = arguments.target + times(block_x(), arguments.panel_bytes);
  for (int first_row = 0; first_row < panel_rows; first_row += rows) {
    const int panel = (block_x() % arguments.panel_count * panel_rows + first_row) / rows;
    const bool exists = panel < arguments.source_panels;
    const std::byte* source =
        arguments.source + (times(expert, arguments.source_panels) + panel) * times(rows, arguments.row_bytes);
    for (int offset = thread_index() * unit; offset < rows * arguments.row_bytes; offset += block_threads() * unit) {
      const int place = offset % (rows * arguments.block_bytes) - rows * arguments.head_bytes;
      const int element = place < 0 ? arguments.head_element_bytes : arguments.element_bytes;
      const int in_line = place & (rows * element - 1);
      store(target + (offset - in_line) * (panel_rows / rows) + first_row * element + in_line,
            exists ? load<Words<2>>(source + offset) : Words<2>{});
    }
  }
  for (size_t offset = times(arguments.row_bytes, panel_rows) + times(thread_index(), unit);
       offset < arguments.panel_bytes; offset += times(block_threads(), unit)) {
    store(target + offset, Words<2>{});
  }
}

}  // namespace puna::cuda
