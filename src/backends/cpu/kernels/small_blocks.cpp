// Quantized weights with a scale for every few of them, times inputs in blocks of 32.
#include "backends/cpu/kernels/widen.h"

namespace puna::cpu::PUNA_ISA {
namespace {

template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_slice(const std::byte* block, size_t slice, const std::byte* const* inputs, size_t offset,
                           Floats (&results)[rows][panel_vectors]) {
  using Parts = BlockParts<layout>;
  constexpr size_t parts = slice_steps / part_steps<layout>;
  const std::byte* words = block + Parts::codes_offset * panel_rows + slice * layout.bits * word_bytes;
  const Ints ones[panel_vectors] = {as_factor(Ints{} + 1, 0), as_factor(Ints{} + 1, 0)};
  PUNA_UNROLL
  for (size_t part = 0; part < parts; ++part) {
    TileSums<rows> totals = {};
    const Ints zeros = Ints{} + zero_level<layout> * (parts == 1 ? 0x10001 : 1 << 16 * part);
    PUNA_UNROLL
    for (size_t row = 0; row < (zero_level<layout> == 0 ? 0 : rows); ++row) {
      const Words sums = broadcast_word(inputs[row] + offset + offsetof(InputBlock, negated_sums));
      totals[row][0] = totals[row][1] = add_pair_products(Ints{}, as<Ints>(sums), zeros);
    }
    add_part<layout>(words, part, ones, inputs, offset, totals);
    const size_t group = (slice * slice_codes + part * layout.group_size) / layout.group_size;
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector) {
      const Floats scales = load_scales<layout>(block, group, vector);
      PUNA_UNROLL
      for (size_t row = 0; row < rows; ++row) {
        const std::byte* input = inputs[row] + offset;
        Floats& result = results[row][vector];
        result = multiply_add(to_floats(totals[row][vector]), scales * load<float>(input + offsetof(InputBlock, scale)),
                              result);
        if constexpr (layout.minimums) {
          result = multiply_add(load_scales<layout>(block, Parts::scales, vector),
                                broadcast(load<float>(input + offsetof(InputBlock, negated_total))), result);
        }
      }
    }
  }
}

template <IntegerLayout layout, size_t rows>
[[gnu::noinline]] void multiply_rows(const Tile& tile) {
  constexpr size_t block_bytes = BlockParts<layout>::bytes * panel_rows;
  const std::byte* inputs[rows];
  PUNA_UNROLL
  for (size_t row = 0; row < rows; ++row) inputs[row] = tile.inputs[row];
  auto prefetcher = prefetcher_for<waits_on_memory<layout, rows>, block_bytes>(tile);
  Floats results[rows][panel_vectors] = {};
  const size_t end = tile.columns / slice_codes * sizeof(InputBlock);
  size_t offset = 0;
  for (const std::byte* block = tile.panel; offset < end; block += block_bytes) {
    if (!layout.is_widened) prefetcher.template fetch<block_bytes>();
#pragma GCC unroll 1
    for (size_t slice = 0; slice < layout.block_size / slice_codes; ++slice, offset += sizeof(InputBlock))
      add_slice<layout>(block, slice, inputs, offset, results);
  }
  PUNA_UNROLL
  for (size_t index = 0; index < rows * panel_vectors; ++index)
    store(tile.sums + index * lanes, results[index / panel_vectors][index % panel_vectors]);
}

template <IntegerLayout layout>
struct Multiplier {
  static void multiply(const Tile& tile) {
    with_rows<integer_tile_rows>(tile.rows, [&]<size_t rows> { multiply_rows<layout, rows>(tile); });
  }
};

}  // namespace

void add_small_block_kernels(Kernels& table) {
  for_each_layout([&]<IntegerLayout layout>(size_t index) {
    if constexpr (!BlockParts<layout>::is_super)
      table.integers[index] = integer_kernel<Multiplier, layout>(block_input);
  });
}

}  // namespace puna::cpu::PUNA_ISA
