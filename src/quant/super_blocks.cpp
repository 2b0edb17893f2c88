// Q2_K to Q6_K and IQ4_XS: 256 weights in groups, each group with a small integer scale of its own.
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

void pack_group_factors(const IntegerBlock& block, std::array<uint8_t, 12>& factors) {
  for (size_t index = 0; index < 4; ++index) {
    factors[index] = block.group_scales[index] | block.group_scales[index + 4] >> 4 << 6;
    factors[index + 4] = block.group_minimums[index] | block.group_minimums[index + 4] >> 4 << 6;
    factors[index + 8] = (block.group_scales[index + 4] & 15) | block.group_minimums[index + 4] << 4;
  }
}

/// Scales from -32 to 31, as they are stored.
template <size_t groups>
std::array<uint8_t, groups> raised_scales(const IntegerBlock& block) {
  std::array<uint8_t, groups> scales{};
  for (size_t group = 0; group < groups; ++group) scales[group] = block.group_scales[group] + 32;
  return scales;
}

struct StoredQ2K {
  std::array<uint8_t, 16> group_factors;
  std::array<uint8_t, 64> pairs;
  Half scale;
  Half minimum_scale;

  void unpack(IntegerBlock& block) const {
    for (size_t group = 0; group < 16; ++group) {
      block.group_scales[group] = static_cast<int8_t>(group_factors[group] & 15);
      block.group_minimums[group] = group_factors[group] >> 4;
    }
    unpack_runs<2, 32>(pairs, block.codes);
  }
  void pack(const IntegerBlock& block) {
    for (size_t group = 0; group < 16; ++group)
      group_factors[group] = block.group_scales[group] | block.group_minimums[group] << 4;
    pack_runs<2, 32>(block.codes, pairs);
  }
};

struct StoredQ3K {
  std::array<uint8_t, 32> high_bits;
  std::array<uint8_t, 64> pairs;
  std::array<uint8_t, 8> scale_nibbles;
  std::array<uint8_t, 4> scale_high_bits;
  Half scale;

  void unpack(IntegerBlock& block) const {
    std::array<uint8_t, 16> scales{};
    unpack_runs<4, 8>(scale_nibbles, scales.data());
    unpack_runs<2, 4, 4>(scale_high_bits, scales.data());
    for (size_t group = 0; group < 16; ++group) block.group_scales[group] = static_cast<int8_t>(scales[group] - 32);
    unpack_runs<2, 32>(pairs, block.codes);
    unpack_runs<1, 32, 2>(high_bits, block.codes);
  }
  void pack(const IntegerBlock& block) {
    const auto scales = raised_scales<16>(block);
    pack_runs<4, 8>(scales.data(), scale_nibbles);
    pack_runs<2, 4, 4>(scales.data(), scale_high_bits);
    pack_runs<2, 32>(block.codes, pairs);
    pack_runs<1, 32, 2>(block.codes, high_bits);
  }
};

struct StoredQ4K {
  Half scale;
  Half minimum_scale;
  std::array<uint8_t, 12> group_factors;
  std::array<uint8_t, 128> nibbles;

  void unpack(IntegerBlock& block) const {
    unpack_group_factors(group_factors, block);
    unpack_runs<4, 32>(nibbles, block.codes);
  }
  void pack(const IntegerBlock& block) {
    pack_group_factors(block, group_factors);
    pack_runs<4, 32>(block.codes, nibbles);
  }
};

struct StoredQ5K {
  Half scale;
  Half minimum_scale;
  std::array<uint8_t, 12> group_factors;
  std::array<uint8_t, 32> high_bits;
  std::array<uint8_t, 128> nibbles;

  void unpack(IntegerBlock& block) const {
    unpack_group_factors(group_factors, block);
    unpack_runs<4, 32>(nibbles, block.codes);
    unpack_runs<1, 32, 4>(high_bits, block.codes);
  }
  void pack(const IntegerBlock& block) {
    pack_group_factors(block, group_factors);
    pack_runs<4, 32>(block.codes, nibbles);
    pack_runs<1, 32, 4>(block.codes, high_bits);
  }
};

struct StoredQ6K {
  std::array<uint8_t, 128> nibbles;
  std::array<uint8_t, 64> high_bits;
  std::array<int8_t, 16> group_scales;
  Half scale;

  void unpack(IntegerBlock& block) const {
    std::memcpy(block.group_scales, group_scales.data(), group_scales.size());
    unpack_runs<4, 64>(nibbles, block.codes);
    unpack_runs<2, 32, 4>(high_bits, block.codes);
  }
  void pack(const IntegerBlock& block) {
    std::memcpy(group_scales.data(), block.group_scales, group_scales.size());
    pack_runs<4, 64>(block.codes, nibbles);
    pack_runs<2, 32, 4>(block.codes, high_bits);
  }
};

struct StoredIQ4 {
  Half scale;
  std::array<uint8_t, 2> scale_high_bits;
  std::array<uint8_t, 4> scale_nibbles;
  std::array<uint8_t, 128> nibbles;

  void unpack(IntegerBlock& block) const {
    for (size_t group = 0; group < 8; ++group) {
      block.group_scales[group] =
          static_cast<int8_t>((field_at<4>(scale_nibbles, group) | field_at<2>(scale_high_bits, group) << 4) - 32);
    }
    unpack_runs<4, 16>(nibbles, block.codes);
  }
  void pack(const IntegerBlock& block) {
    const auto scales = raised_scales<8>(block);
    pack_runs<4, 1>(scales.data(), scale_nibbles);
    pack_runs<2, 1, 4>(scales.data(), scale_high_bits);
    pack_runs<4, 16>(block.codes, nibbles);
  }
};

}  // namespace

constinit const TensorType types::q2_k = quantized_type<StoredQ2K, 84>(10, "Q2_K", layouts::q2_k);
constinit const TensorType types::q3_k = quantized_type<StoredQ3K, 110>(11, "Q3_K", layouts::q3_k);
constinit const TensorType types::q4_k = quantized_type<StoredQ4K, 144>(12, "Q4_K", layouts::q4_k);
constinit const TensorType types::q5_k = quantized_type<StoredQ5K, 176>(13, "Q5_K", layouts::q5_k);
constinit const TensorType types::q6_k = quantized_type<StoredQ6K, 210>(14, "Q6_K", layouts::q6_k);
constinit const TensorType types::iq4_xs = quantized_type<StoredIQ4, 136>(23, "IQ4_XS", layouts::iq4_xs);

}  // namespace puna
