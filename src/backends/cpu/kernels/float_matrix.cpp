// F32, F16 and BF16 weights.
#include "backends/cpu/kernels/float_panel.h"

namespace puna::cpu::PUNA_ISA {
namespace {

#ifdef PUNA_HAS_BRAIN_FLOAT_DOT
struct BrainFloatElements : SingleElements {
  static constexpr const InputFormat* input_format = &brain_float_input;
  static constexpr size_t part_columns = 2;
  PUNA_INLINE static Words widen(const std::byte* pairs, size_t /*part*/) { return load<Words>(pairs); }
  PUNA_INLINE static Floats add(Floats sums, Words pairs, const std::byte* input) {
    return add_brain_float_products(sums, pairs, broadcast_word(input));
  }
};
#else
struct BrainFloatElements : SingleElements {
  static constexpr const InputFormat* input_format = &float_input;
  static constexpr size_t parts = 2;
  PUNA_INLINE static Floats widen(const std::byte* pairs, size_t part) {
    return as<Floats>(part == 0 ? load<Words>(pairs) << 16 : load<Words>(pairs) & 0xffff0000U);
  }
};
#endif

template <typename Elements, size_t rows>
[[gnu::noinline]] void multiply_rows(const Tile& tile) {
  const std::byte* inputs[rows];
  PUNA_UNROLL
  for (size_t row = 0; row < rows; ++row) inputs[row] = tile.inputs[row];
  Floats sums[rows][panel_vectors] = {};
  const size_t parts = (tile.columns + Elements::part_columns - 1) / Elements::part_columns;
  add_panel<Elements>(tile.panel, parts, inputs, 0, prefetcher_for < rows == 1, step_bytes < Elements >> (tile), sums);
  PUNA_UNROLL
  for (size_t index = 0; index < rows * panel_vectors; ++index) {
    store(tile.sums + index * lanes, sums[index / panel_vectors][index % panel_vectors]);
  }
}

template <typename Elements>
void multiply(const Tile& tile) {
  with_rows<float_tile_rows>(tile.rows, [&]<size_t rows> { multiply_rows<Elements, rows>(tile); });
}

}  // namespace

void add_float_kernels(Kernels& table) {
  table.f32 = {&float_input, float_tile_rows, multiply<SingleElements>};
  table.f16 = {&float_input, float_tile_rows, multiply<HalfElements>};
  table.bf16 = {BrainFloatElements::input_format, float_tile_rows, multiply<BrainFloatElements>};
}

}  // namespace puna::cpu::PUNA_ISA
