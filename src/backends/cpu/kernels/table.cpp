#include "backends/cpu/kernels/vectors.h"

namespace puna::cpu::PUNA_ISA {
namespace {

/// Several streams at once keep more reads in flight than one can.
uint32_t read_memory(const std::byte* bytes, size_t size) {
  constexpr size_t streams = 4;
  Words sums{};
  for (size_t first = 0; first < size / streams; first += 64) {
    PUNA_UNROLL
    for (size_t stream = 0; stream < streams; ++stream) {
      const std::byte* line = bytes + stream * (size / streams) + first;
      __builtin_prefetch(line + prefetch_distance / streams);
      PUNA_UNROLL
      for (size_t offset = 0; offset < 64; offset += sizeof(Words)) sums += load<Words>(line + offset);
    }
  }
  return sum_of(sums);
}

}  // namespace

void fill_table(Kernels& table) {
  table.panel_rows = panel_rows;
  table.read_memory = read_memory;
  add_small_block_kernels(table);
  add_super_block_kernels(table);
  add_float_kernels(table);
  add_row_kernels(table);
  add_recurrent_kernels(table);
  add_attention_kernels(table);
}

}  // namespace puna::cpu::PUNA_ISA
