// Rows of a table that lies in panels. Block x takes a token, and its threads the slices.
#include "backends/cuda/kernels/slice.h"

namespace puna::cuda {
namespace {

template <int format>
PUNA_DEVICE void embed(const EmbedArguments& arguments) {
  if constexpr (format < format_count) {
    take_turn();
    const Matrix& table = arguments.table;
    const int id = arguments.ids[block_x()];
    const float scale = arguments.scale * multiplier_of(table, 0);
    float* output = arguments.output + times(block_x(), table.columns);
    for (int index = thread_index(); index * slice_columns < table.columns; index += block_threads()) {
      Slice<format> slice;
      slice.fetch(table, find_panel(table, 0, id / panel_rows), index, id % panel_rows / 4);
      PUNA_NO_UNROLL
      for (int pair = 0; pair < 4; ++pair) {
        float values[8];
        slice.exact(pair, id % 4, values);
        PUNA_UNROLL
        for (int next = 0; next < 8; ++next) {
          const int column = index * slice_columns + 8 * pair + next;
          if (column < table.columns) output[column] = values[next] * scale;
        }
      }
    }
  }
}

}  // namespace

#define PUNA_EMBED(format) \
  PUNA_KERNEL(embed_##format, EmbedArguments, 256, 1) { embed<format>(arguments); }
PUNA_FOR_EACH_FORMAT(PUNA_EMBED)

}  // namespace puna::cuda
