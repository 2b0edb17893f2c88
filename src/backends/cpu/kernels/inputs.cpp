// Rows of floats, made ready for the matrix kernels.
#include "backends/cpu/kernels/vectors.h"

namespace puna::cpu::PUNA_ISA {
namespace {

/// Float rows are padded with zeros to whole vectors, which also completes the last pair of a BF16 row.
template <typename Vector>
size_t padded_bytes(size_t columns) {
  return (columns + lanes - 1) / lanes * sizeof(Vector);
}

void copy_floats(const float* values, size_t columns, std::byte* prepared) {
  for (size_t first = 0; first < columns; first += lanes, prepared += sizeof(Floats)) {
    store(prepared, load_some(values + first, columns - first));
  }
}

void round_to_brain_floats(const float* values, size_t columns, std::byte* prepared) {
  for (size_t first = 0; first < columns; first += lanes, prepared += sizeof(Halves)) {
    store(prepared, to_brain_floats(load_some(values + first, columns - first)));
  }
}

/// Scales a block so that its largest value is 127, and gives the sum of each run of codes.
/// A NaN or an infinity makes the scale NaN or infinite, and so reaches the output.
template <size_t size, size_t run>
PUNA_INLINE float quantize(const float* values, int8_t* codes, int32_t* sums) {
  // As integers, magnitudes keep their order and NaN is above them all.
  Ints magnitudes{};
  for (size_t first = 0; first < size; first += lanes) {
    magnitudes = greater(magnitudes, load<Ints>(values + first) & 0x7fffffff);
  }
  const auto largest = as<float>(greatest_of(magnitudes));
  const bool is_usable = largest > 1e-35F && largest < __builtin_inff();
  const Floats inverse = broadcast(127.0F / largest);
  for (size_t index = 0; index < size / run; ++index) {
    Ints sum{};
    PUNA_UNROLL
    for (size_t first = index * run; first < (index + 1) * run; first += lanes) {
      const Floats rounded = multiply_add(load(values + first), inverse, broadcast(rounder));
      const Ints whole = is_usable ? as<Ints>(as<Words>(rounded) - as<uint32_t>(rounder)) : Ints{};
      store(codes + first, __builtin_convertvector(whole, Bytes));
      sum += whole;
    }
    sums[index] = sum_of(sum);
  }
  return largest / 127.0F;
}

template <typename Block>
size_t block_bytes(size_t columns) {
  return columns / sizeof(Block::codes) * sizeof(Block);
}

void quantize_blocks(const float* values, size_t columns, std::byte* prepared) {
  auto* block = reinterpret_cast<InputBlock*>(prepared);
  for (size_t first = 0; first < columns; first += 32, ++block) {
    int32_t sums[2];
    block->scale = quantize<32, 16>(values + first, block->codes, sums);
    for (size_t run = 0; run < 2; ++run) block->negated_sums[run] = static_cast<int16_t>(-sums[run]);
    block->negated_total = static_cast<float>(-sums[0] - sums[1]) * block->scale;
  }
}

void quantize_super_blocks(const float* values, size_t columns, std::byte* prepared) {
  auto* block = reinterpret_cast<InputSuperBlock*>(prepared);
  for (size_t first = 0; first < columns; first += 256, ++block) {
    int32_t sums[16];
    block->scale = quantize<256, 16>(values + first, block->codes, sums);
    for (size_t run = 0; run < 16; ++run) block->sums_of_16[run] = static_cast<int16_t>(sums[run]);
    for (size_t run = 0; run < 8; ++run)
      block->sums_of_32[run] = static_cast<int16_t>(sums[2 * run] + sums[2 * run + 1]);
  }
}

void quantize_centred_blocks(const float* values, size_t columns, std::byte* prepared) {
  auto* block = reinterpret_cast<CentredInputBlock*>(prepared);
  for (size_t first = 0; first < columns; first += 256, ++block) {
    int32_t sums[16];
    block->scale = quantize<256, 16>(values + first, block->codes, sums);
    for (size_t run = 0; run < 16; ++run) {
      int leading = 0;
      for (size_t index = 16 * run; index < 16 * (run + 1); index += 4)
        leading += block->codes[index] + block->codes[index + 1];
      block->initial_sums[run][0] = static_cast<int16_t>(-CentredInputBlock::zero * leading);
      block->initial_sums[run][1] = static_cast<int16_t>(-CentredInputBlock::zero * (sums[run] - leading));
    }
  }
}

}  // namespace

constinit const InputFormat float_input{padded_bytes<Floats>, copy_floats};
constinit const InputFormat brain_float_input{padded_bytes<Halves>, round_to_brain_floats};
constinit const InputFormat block_input{block_bytes<InputBlock>, quantize_blocks};
constinit const InputFormat super_block_input{block_bytes<InputSuperBlock>, quantize_super_blocks};
constinit const InputFormat centred_input{block_bytes<CentredInputBlock>, quantize_centred_blocks};

}  // namespace puna::cpu::PUNA_ISA
