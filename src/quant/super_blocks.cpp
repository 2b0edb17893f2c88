// Q4_K, Q5_K and Q6_K: 256 weights in groups, each group with a small integer scale of its own.
#include <array>

#include "quant/stored_block.h"

namespace puna {
namespace {

/// Eight scales and eight minimums of 6 bits. The first four of each are the low bits of bytes 0-3 and 4-7. The
/// last four take a nibble from bytes 8-11 and their top two bits from the spare bits of bytes 0-7.
void unpack_group_factors(const std::array<uint8_t, 12>& factors, IntegerBlock& block) {
  for (size_t index = 0; index < 4; ++index) {
    block.group_scales[index] = static_cast<int8_t>(factors[index] & 63);
    block.group_minimums[index] = factors[index + 4] & 63;
    block.group_scales[index + 4] = static_cast<int8_t>((factors[index + 8] & 15) | (factors[index] >> 6) << 4);
    block.group_minimums[index + 4] = factors[index + 8] >> 4 | (factors[index + 4] >> 6) << 4;
  }
}

/// Each run of bytes holds one run of codes in its low halves and the next in its high halves.
template <size_t run>
void unpack_nibbles(const std::array<uint8_t, 128>& nibbles, IntegerBlock& block) {
  for (size_t first = 0; first < 128; first += run) {
    for (size_t index = 0; index < run; ++index) {
      block.codes[2 * first + index] = nibbles[first + index] & 15;
      block.codes[2 * first + run + index] = nibbles[first + index] >> 4;
    }
  }
}

/// 32 bytes hold the bits above the nibble for several runs of 32 codes, the first run in the lowest bits.
template <int width>
void add_high_bits(const uint8_t* high_bits, uint8_t* codes) {
#pragma GCC unroll 8
  for (int shift = 0; shift < 8; shift += width, codes += 32) {
    for (size_t index = 0; index < 32; ++index) codes[index] |= (high_bits[index] >> shift & ((1 << width) - 1)) << 4;
  }
}

struct StoredQ4K {
  static constexpr IntegerLayout layout{.block_size = 256, .group_size = 32, .bits = 4, .minimums = true};
  Half scale;
  Half minimum_scale;
  std::array<uint8_t, 12> group_factors;
  std::array<uint8_t, 128> nibbles;

  void unpack(IntegerBlock& block) const {
    block.minimum_scale = minimum_scale;
    unpack_group_factors(group_factors, block);
    unpack_nibbles<32>(nibbles, block);
  }
};

struct StoredQ5K {
  static constexpr IntegerLayout layout{.block_size = 256, .group_size = 32, .bits = 5, .minimums = true};
  Half scale;
  Half minimum_scale;
  std::array<uint8_t, 12> group_factors;
  std::array<uint8_t, 32> high_bits;
  std::array<uint8_t, 128> nibbles;

  void unpack(IntegerBlock& block) const {
    block.minimum_scale = minimum_scale;
    unpack_group_factors(group_factors, block);
    unpack_nibbles<32>(nibbles, block);
    add_high_bits<1>(high_bits.data(), block.codes);
  }
};

struct StoredQ6K {
  static constexpr IntegerLayout layout{.block_size = 256, .group_size = 16, .bits = 6, .zero = 32};
  std::array<uint8_t, 128> nibbles;
  std::array<uint8_t, 64> high_bits;
  std::array<int8_t, 16> group_scales;
  Half scale;

  void unpack(IntegerBlock& block) const {
    std::memcpy(block.group_scales, group_scales.data(), group_scales.size());
    unpack_nibbles<64>(nibbles, block);
    add_high_bits<2>(high_bits.data(), block.codes);
    add_high_bits<2>(high_bits.data() + 32, block.codes + 128);
  }
};

static_assert(sizeof(StoredQ4K) == 144 && sizeof(StoredQ5K) == 176 && sizeof(StoredQ6K) == 210);

}  // namespace

constinit const TensorType types::q4_k = quantized_type<StoredQ4K>(12, "Q4_K");
constinit const TensorType types::q5_k = quantized_type<StoredQ5K>(13, "Q5_K");
constinit const TensorType types::q6_k = quantized_type<StoredQ6K>(14, "Q6_K");

}  // namespace puna
