#include "backends/cpu/kernels/vectors.h"

namespace puna::cpu::PUNA_ISA {
namespace {

uint32_t read_memory(const std::byte* bytes, size_t size) {
  constexpr size_t stride = 512;
  Prefetcher prefetcher(bytes + prefetch_distance, stride);
  Words sums{};
  for (size_t first = 0; first + stride <= size; first += stride) {
    prefetcher.fetch<stride>();
    PUNA_UNROLL for (size_t offset = 0; offset < stride; offset += sizeof(Words)) sums +=
        load<Words>(bytes + first + offset);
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
  add_attention_kernels(table);
}

}  // namespace puna::cpu::PUNA_ISA
