// Quantized weights in blocks of 256 with integer group factors, times inputs in blocks of 256.
#include "backends/cpu/kernels/widen.h"

namespace puna::cpu::PUNA_ISA {
namespace {

template <IntegerLayout layout>
using Input = std::conditional_t<is_centred<layout>, CentredInputBlock, InputSuperBlock>;

template <IntegerLayout layout>
PUNA_INLINE const InputFormat& input_format() {
  return is_centred<layout> ? centred_input : super_block_input;
}

/// Factors 2 * pair and 2 * pair + 1 of a block, as 16-bit numbers.
template <IntegerLayout layout>
PUNA_INLINE Ints load_factor_pair(const std::byte* block, size_t vector, size_t pair) {
  using Parts = BlockParts<layout>;
  if (layout.factor_bits == 0) return Ints{} + 0x10001;
  Words step =
      load_step<layout.factor_bits>(block + Parts::factors_offset * panel_rows + vector * vector_bytes, pair / 2);
  if (layout.has_odd_factors) step = step << 1 | in_every_byte(1);
  return as<Ints>(as<Shorts>(pair % 2 == 0 ? step << 8 : step) >> 8);
}

/// For each row, the sum over the groups of a factor times the sum of the group's inputs.
template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_offsets(const std::byte* block, size_t first_pair, const std::byte* const* inputs, size_t offset,
                             TileSums<rows>& sums) {
  offset += layout.group_size == 16 ? offsetof(InputSuperBlock, sums_of_16) : offsetof(InputSuperBlock, sums_of_32);
  PUNA_UNROLL
  for (size_t pair = 0; pair < BlockParts<layout>::groups / 2; ++pair) {
    Ints factors[panel_vectors];
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector) {
      factors[vector] = load_factor_pair<layout>(block, vector, first_pair + pair);
      if (!layout.minimums) factors[vector] = as<Ints>(as<Shorts>(factors[vector]) * int16_t{-zero_level<layout>});
    }
    PUNA_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      const Ints input_sums = as<Ints>(broadcast_word(inputs[row] + offset + 4 * pair));
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector) {
        sums[row][vector] = in_order(add_pair_products(sums[row][vector], factors[vector], input_sums));
      }
    }
  }
}

/// As `add_part`, with sums that start from those in the block of inputs at `offset`.
template <IntegerLayout layout, size_t rows>
PUNA_INLINE void add_centred_part(const std::byte* words, size_t slice, size_t part,
                                  const Ints (&factors)[panel_vectors], const std::byte* const* inputs, size_t offset,
                                  TileSums<rows>& totals) {
  static_assert(run_steps<layout> == part_steps<layout>);
  const size_t initial_sums =
      offset + offsetof(CentredInputBlock, initial_sums) + (2 * slice + part) * sizeof(uint32_t);
  TileSums<rows> sums;
  PUNA_UNROLL
  for (size_t row = 0; row < rows; ++row)
    sums[row][0] = sums[row][1] = as<Ints>(broadcast_word(inputs[row] + initial_sums));
  add_run<layout>(words, part * part_steps<layout>, inputs, offset + slice * slice_codes, sums);
  add_multiples(sums, factors, totals);
}

template <IntegerLayout layout, size_t rows>
[[gnu::noinline]] void multiply_rows(const Tile& tile) {
  static_assert(layout.group_size == 16 || layout.group_size == 32, "one scale for all is groups of 32 and no factors");
  using Parts = BlockParts<layout>;
  constexpr size_t block_bytes = Parts::bytes * panel_rows;
  constexpr size_t slices = layout.block_size / slice_codes;
  const std::byte* inputs[rows];
  PUNA_UNROLL
  for (size_t row = 0; row < rows; ++row) inputs[row] = tile.inputs[row];
  auto prefetcher = prefetcher_for<waits_on_memory<layout, rows>, block_bytes / slices>(tile);
  float* const results = tile.sums;
  PUNA_UNROLL
  for (size_t index = 0; index < rows * panel_vectors; ++index) store(results + index * lanes, Floats{});

  const std::byte* block = tile.panel;
  const size_t end = tile.columns / layout.block_size * sizeof(Input<layout>);
  for (size_t offset = 0; offset < end; offset += sizeof(Input<layout>), block += block_bytes) {
    Ints factors[Parts::groups][panel_vectors];
    PUNA_UNROLL
    for (size_t group = 0; group < Parts::groups; ++group) {
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector)
        factors[group][vector] = as_factor(load_factor_pair<layout>(block, vector, group / 2), group % 2);
    }
    TileSums<rows> totals = {};
    if constexpr (zero_level<layout> != 0 && !is_centred<layout>) add_offsets<layout>(block, 0, inputs, offset, totals);
    Reader<layout> reader(block, tile.codebook);
    for_each_slice<layout>([&](size_t slice) PUNA_INLINE_LAMBDA {
      if (!layout.is_widened) prefetcher.template fetch<block_bytes / slices>();
      const std::byte* words = block + Parts::codes_offset * panel_rows + slice * layout.bits * word_bytes;
      SliceLevels levels;
      if constexpr (is_compressed<layout>) {
        reader.read(slice, levels);
        words = reinterpret_cast<const std::byte*>(levels);
      }
      PUNA_UNROLL
      for (size_t part = 0; part < Parts::groups / slices; ++part) {
        constexpr IntegerLayout read = is_compressed<layout> ? widened<layout> : layout;
        const auto& own = factors[slice * (Parts::groups / slices) + part];
        if constexpr (is_centred<layout>) {
          add_centred_part<read>(words, slice, part, own, inputs, offset, totals);
        } else {
          add_part<read>(words, part, own, inputs, offset + slice * slice_codes, totals);
        }
      }
    });
    TileSums<rows> minimums = {};
    if constexpr (layout.minimums) add_offsets<layout>(block, Parts::groups / 2, inputs, offset, minimums);
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector) {
      const Floats scales = load_scales<layout>(block, 0, vector);
      const Floats minimum_scales = layout.minimums ? -load_scales<layout>(block, 1, vector) : Floats{};
      PUNA_UNROLL
      for (size_t row = 0; row < rows; ++row) {
        Floats sum = to_floats(totals[row][vector]) * scales;
        if (layout.minimums) sum = multiply_add(to_floats(minimums[row][vector]), minimum_scales, sum);
        const Floats input_scale = broadcast(load<float>(inputs[row] + offset + offsetof(Input<layout>, scale)));
        float* result = results + row * panel_rows + vector * lanes;
        store(result, multiply_add(sum, input_scale, load(result)));
      }
    }
  }
}

template <IntegerLayout layout>
struct Multiplier {
  static void multiply(const Tile& tile) {
    constexpr size_t most = is_compressed<layout> ? 1 : integer_tile_rows;
    with_rows<most>(tile.rows, [&]<size_t rows> { multiply_rows<layout, rows>(tile); });
  }
};

}  // namespace

void add_super_block_kernels(Kernels& table) {
  for_each_layout([&]<IntegerLayout layout>(size_t index) {
    if constexpr (BlockParts<layout>::is_super)
      table.integers[index] = integer_kernel<Multiplier, layout>(input_format<layout>());
  });
}

}  // namespace puna::cpu::PUNA_ISA
