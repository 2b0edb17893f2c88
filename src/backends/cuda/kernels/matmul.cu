// Many rows times a matrix. Weights go from memory straight to registers, where they are decoded once for a whole tile
// of rows. Only the inputs pass through shared memory.
#include "backends/cuda/kernels/inputs.h"
#include "backends/cuda/kernels/slice.h"

namespace puna::cuda {
namespace {

constexpr int tile_rows = MatmulArguments::tile_rows;
constexpr int warp_panels = MatmulArguments::warp_panels;
constexpr int threads = MatmulArguments::warps * warp_lanes;
/// A tensor core takes eight rows of input at a time.
constexpr int octets = tile_rows / 8;
constexpr int chunk_units = chunk_bytes / 16;

/// The rows of a block, which for experts may be anywhere.
class Tile {
 public:
  PUNA_DEVICE explicit Tile(const MatmulArguments& arguments) : arguments_(arguments) {
    const int first = block_x() * tile_rows;
    range_ = arguments.tiles != nullptr ? arguments.tiles[block_x()]
                                        : ExpertTile{0, first, lesser(tile_rows, arguments.rows - first)};
  }

  PUNA_DEVICE int expert() const { return range_.expert; }
  PUNA_DEVICE int rows() const { return range_.count; }
  PUNA_DEVICE int output_row(int row) const {
    return arguments_.order != nullptr ? arguments_.order[range_.first + row] : range_.first + row;
  }

  /// Notes each row's input, once, behind the two stages.
  PUNA_DEVICE void find_inputs() const {
    if (thread_index() < tile_rows)
      input_rows()[thread_index()] = output_row(lesser(thread_index(), rows() - 1)) / arguments_.choices_per_input;
    sync_block();
  }
  PUNA_DEVICE static int* input_rows() {
    return reinterpret_cast<int*>(shared_memory() + 2 * MatmulArguments::stage_bytes);
  }

  PUNA_DEVICE static std::byte* stage(int chunk) { return shared_memory() + chunk % 2 * MatmulArguments::stage_bytes; }

  PUNA_DEVICE void start_copies(int chunk, int chunks) const {
    const int offset = thread_index() % chunk_units * 16;
    PUNA_UNROLL
    for (int octet = 0; octet < octets; ++octet) {
      const int row = 8 * octet + thread_index() / chunk_units;
      if (8 * octet >= rows()) continue;
      start_copy(stage(chunk) + row * chunk_stride + offset,
                 arguments_.halves + (times(input_rows()[row], chunks) + chunk) * chunk_bytes + offset);
    }
  }

 private:
  static_assert(threads == 8 * chunk_units);
  const MatmulArguments& arguments_;
  ExpertTile range_;
};

PUNA_DEVICE void store_sums(const MatmulArguments& arguments, const Tile& tile, int first_panel,
                            const float (&sums)[octets][warp_panels][2][4]) {
  const int width = arguments.matrix.rows;
  const float multiplier = multiplier_of(arguments.matrix, tile.expert());
  PUNA_UNROLL
  for (int index = 0; index < 2 * octets; ++index) {
    const int odd = index % 2;
    const int row = index / 2 * 8 + 2 * quad_lane() + odd;
    if (row >= tile.rows()) continue;
    const float scale = arguments.scales[Tile::input_rows()[row]] * multiplier;
    float* output = arguments.sums + (times(block_z(), arguments.rows) + tile.output_row(row)) * width;
    PUNA_UNROLL
    for (int panel = 0; panel < warp_panels; ++panel) {
      const auto& own = sums[index / 2][panel];
      const Floats<4> four{
          {own[0][odd] * scale, own[0][2 + odd] * scale, own[1][odd] * scale, own[1][2 + odd] * scale}};
      const int column = (first_panel + panel) * panel_rows + 4 * quad_index();
      if (width % 4 == 0 && column < width) {
        store(output + column, four);
      } else {
        PUNA_UNROLL
        for (int next = 0; next < 4; ++next) {
          if (column + next < width) output[column + next] = four.at[next];
        }
      }
    }
  }
}

template <int format>
PUNA_DEVICE void matmul(const MatmulArguments& arguments) {
  if constexpr (format < format_count) {
    take_turn();
    const Tile tile(arguments);
    if (tile.rows() == 0) return;
    const Matrix& matrix = arguments.matrix;
    const int chunks = count_parts(matrix.columns, chunk_columns);
    const int first = block_z() * arguments.split_chunks;
    const int end = lesser(first + arguments.split_chunks, chunks);
    const int first_panel = (block_y() * MatmulArguments::warps + warp_index()) * warp_panels;
    const std::byte* panels[warp_panels];
    PUNA_UNROLL
    for (int panel = 0; panel < warp_panels; ++panel)
      panels[panel] = find_panel(matrix, tile.expert(), lesser(first_panel + panel, matrix.panel_count - 1));
    tile.find_inputs();
    tile.start_copies(first, chunks);

    float sums[octets][warp_panels][2][4] = {};
    PUNA_NO_UNROLL
    for (int chunk = first; chunk < end; ++chunk) {
      Slice<format> slices[warp_panels];
      PUNA_UNROLL
      for (int panel = 0; panel < warp_panels; ++panel) {
        fetch_chunk(slices[panel], matrix, panels[panel], chunk);
        prefetch_chunk<Slice<format>>(matrix, panels[panel], chunk + 2);
      }
      // After this, the chunk is there, and nobody still reads the stage that the next one goes to.
      finish_copies();
      sync_block();
      if (chunk + 1 < end) tile.start_copies(chunk + 1, chunks);
      if (first_panel >= matrix.panel_count) continue;
      PUNA_UNROLL
      for (Slice<format>& slice : slices) slice.prepare();
      const std::byte* inputs = Tile::stage(chunk) + quad_index() * chunk_stride;
      PUNA_UNROLL_BY(Slice<format>::pairs_together)
      for (int pair = 0; pair < 4; ++pair) {
        WeightTiles weights[warp_panels];
        PUNA_UNROLL
        for (int panel = 0; panel < warp_panels; ++panel) weights[panel].decode(slices[panel], pair);
        PUNA_UNROLL
        for (int octet = 0; octet < octets; ++octet) {
          // Only halves of a tile are left out, since each branch stops loads from being moved ahead of their use.
          if (octet >= octets / 2 && tile.rows() <= tile_rows / 2) continue;
          const Words<4> own = load_input_pair(inputs + 8 * octet * chunk_stride, pair);
          PUNA_UNROLL
          for (int panel = 0; panel < warp_panels; ++panel) weights[panel].multiply(own, sums[octet][panel]);
        }
      }
    }
    // Reading the tile again frees the registers that would carry it through the loop.
    store_sums(arguments, Tile(arguments), first_panel, sums);
  }
}

}  // namespace

#define PUNA_MATMUL(format) \
  PUNA_KERNEL(matmul_##format, MatmulArguments, threads, 2) { matmul<format>(arguments); }
PUNA_FOR_EACH_FORMAT(PUNA_MATMUL)

}  // namespace puna::cuda
