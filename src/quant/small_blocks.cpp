// Q1_0, Q2_0, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0 and IQ4_NL: a few weights that share one scale.
#include "quant/stored_block.h"

namespace puna {
namespace {

using Nibbles = std::array<uint8_t, 16>;

void unpack_five_bits(const Nibbles& nibbles, const std::array<uint8_t, 4>& fifth_bits, IntegerBlock& block) {
  unpack_runs<4, 16>(nibbles, block.codes);
  std::array<uint8_t, 32> fifths{};
  for (size_t index = 0; index < 4; ++index) spread_bits(fifth_bits[index], &fifths[8 * index]);
  for (size_t index = 0; index < 32; ++index) block.codes[index] |= fifths[index] << 4;
}

/// These types add their offset, where the others take a minimum away.
struct ScaleAndOffset {
  Half code_scale;
  Half offset;

  void unpack(IntegerBlock& block) const {
    block.scales[0] = code_scale;
    block.minimum_scale = offset ^ 0x8000;
  }
  void set_scales(float scale, float minimum) { *this = {to_half(scale), to_half(-minimum)}; }
  void pack(const IntegerBlock& block) { *this = {block.scales[0], static_cast<Half>(block.minimum_scale ^ 0x8000)}; }
};

struct StoredQ1 {
  Half scale;
  std::array<uint8_t, 16> signs;

  void unpack(IntegerBlock& block) const {
    for (size_t index = 0; index < signs.size(); ++index) spread_bits(signs[index], block.codes + 8 * index);
  }
};

struct StoredQ2 {
  Half scale;
  std::array<uint8_t, 16> pairs;

  void unpack(IntegerBlock& block) const { unpack_runs<2, 1>(pairs, block.codes); }
};

struct StoredQ4 {
  Half scale;
  Nibbles nibbles;

  void unpack(IntegerBlock& block) const { unpack_runs<4, 16>(nibbles, block.codes); }
  void pack(const IntegerBlock& block) { pack_runs<4, 16>(block.codes, nibbles); }
};

struct StoredOffsetQ4 : ScaleAndOffset {
  Nibbles nibbles;

  void unpack(IntegerBlock& block) const {
    ScaleAndOffset::unpack(block);
    unpack_runs<4, 16>(nibbles, block.codes);
  }
  void pack(const IntegerBlock& block) {
    ScaleAndOffset::pack(block);
    pack_runs<4, 16>(block.codes, nibbles);
  }
};

struct StoredQ5 {
  Half scale;
  std::array<uint8_t, 4> fifth_bits;
  Nibbles nibbles;

  void unpack(IntegerBlock& block) const { unpack_five_bits(nibbles, fifth_bits, block); }
  void pack(const IntegerBlock& block) {
    pack_runs<4, 16>(block.codes, nibbles);
    pack_runs<1, 1, 4>(block.codes, fifth_bits);
  }
};

struct StoredOffsetQ5 : ScaleAndOffset {
  std::array<uint8_t, 4> fifth_bits;
  Nibbles nibbles;

  void unpack(IntegerBlock& block) const {
    ScaleAndOffset::unpack(block);
    unpack_five_bits(nibbles, fifth_bits, block);
  }
  void pack(const IntegerBlock& block) {
    ScaleAndOffset::pack(block);
    pack_runs<4, 16>(block.codes, nibbles);
    pack_runs<1, 1, 4>(block.codes, fifth_bits);
  }
};

struct StoredQ8 {
  Half scale;
  std::array<uint8_t, 32> signed_codes;

  void unpack(IntegerBlock& block) const {
    for (size_t index = 0; index < 32; ++index) block.codes[index] = signed_codes[index] ^ 0x80;
  }
  void pack(const IntegerBlock& block) {
    for (size_t index = 0; index < 32; ++index) signed_codes[index] = block.codes[index] ^ 0x80;
  }
};

}  // namespace

constinit const TensorType types::q1_0 = quantized_type<StoredQ1, 18>(41, "Q1_0", layouts::q1_0);
constinit const TensorType types::q2_0 = quantized_type<StoredQ2, 18>(42, "Q2_0", layouts::q2_0);
constinit const TensorType types::q4_0 = quantized_type<StoredQ4, 18>(2, "Q4_0", layouts::q4_0);
constinit const TensorType types::q4_1 = quantized_type<StoredOffsetQ4, 20>(3, "Q4_1", layouts::q4_1);
constinit const TensorType types::q5_0 = quantized_type<StoredQ5, 22>(6, "Q5_0", layouts::q5_0);
constinit const TensorType types::q5_1 = quantized_type<StoredOffsetQ5, 24>(7, "Q5_1", layouts::q5_1);
constinit const TensorType types::q8_0 = quantized_type<StoredQ8, 34>(8, "Q8_0", layouts::q8_0);
constinit const TensorType types::iq4_nl = quantized_type<StoredQ4, 18>(20, "IQ4_NL", layouts::iq4_nl);

}  // namespace puna
