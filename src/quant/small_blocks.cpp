// Q4_0, Q5_0 and Q8_0: 32 weights that share one scale.
#include <array>

#include "quant/stored_block.h"

namespace puna {
namespace {

/// The low halves of the bytes are the first 16 codes, and the high halves the rest.
void unpack_nibbles(const std::array<uint8_t, 16>& nibbles, IntegerBlock& block) {
  for (size_t index = 0; index < 16; ++index) {
    block.codes[index] = nibbles[index] & 15;
    block.codes[index + 16] = nibbles[index] >> 4;
  }
}

struct StoredQ4 {
  static constexpr IntegerLayout layout{.block_size = 32, .group_size = 32, .bits = 4, .zero = 8};
  Half scale;
  std::array<uint8_t, 16> nibbles;

  void unpack(IntegerBlock& block) const { unpack_nibbles(nibbles, block); }
};

struct StoredQ5 {
  static constexpr IntegerLayout layout{.block_size = 32, .group_size = 32, .bits = 5, .zero = 16};
  Half scale;
  std::array<uint8_t, 4> fifth_bits;
  std::array<uint8_t, 16> nibbles;

  void unpack(IntegerBlock& block) const {
    unpack_nibbles(nibbles, block);
    for (size_t index = 0; index < 32; ++index) block.codes[index] |= (fifth_bits[index / 8] >> index % 8 & 1) << 4;
  }
};

struct StoredQ8 {
  static constexpr IntegerLayout layout{.block_size = 32, .group_size = 32, .bits = 8, .zero = 128};
  Half scale;
  std::array<uint8_t, 32> signed_codes;

  void unpack(IntegerBlock& block) const {
    for (size_t index = 0; index < 32; ++index) block.codes[index] = signed_codes[index] ^ 0x80;
  }
};

static_assert(sizeof(StoredQ4) == 18 && sizeof(StoredQ5) == 22 && sizeof(StoredQ8) == 34);

}  // namespace

constinit const TensorType types::q4_0 = quantized_type<StoredQ4>(2, "Q4_0");
constinit const TensorType types::q5_0 = quantized_type<StoredQ5>(6, "Q5_0");
constinit const TensorType types::q8_0 = quantized_type<StoredQ8>(8, "Q8_0");

}  // namespace puna
