// IQ1_S to IQ3_S: runs of 8 or 4 weights from a codebook, with their signs, in groups that have odd scales.
#include <bit>

#include "quant/codebook_data.h"
#include "quant/stored_block.h"

namespace puna {
namespace {

/// As TensorType::codebook has it. A second copy, if asked for, has 8 added to each nibble.
template <size_t entries, size_t entry_size, size_t copies = 1>
constexpr auto read_codebook(std::string_view digits) {
  std::array<uint32_t, entries * copies> codebook{};
  constexpr size_t width = 16 / entry_size;
  for (size_t entry = 0; entry < entries; ++entry) {
    uint32_t ranks = 0;
    for (const char digit : digits.substr(4 * entry, 4))
      ranks = ranks * 16 + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    uint32_t nibbles = 0;
    for (size_t place = 0; place < entry_size; ++place, ranks >>= width)
      nibbles |= (ranks & ((1U << width) - 1)) << (place % 4 * 8 + place / 4 * 4);
    codebook[entry] = nibbles;
    if (copies > 1) codebook[entries + entry] = nibbles | 0x88888888U;
  }
  return codebook;
}

constexpr auto iq1_codebook = read_codebook<2048, 8, 2>(codebook_data::iq1_s);
constexpr auto iq2_xxs_codebook = read_codebook<256, 8>(codebook_data::iq2_xxs);
constexpr auto iq2_xs_codebook = read_codebook<512, 8>(codebook_data::iq2_xs);
constexpr auto iq2_s_codebook = read_codebook<1024, 8>(codebook_data::iq2_s);
constexpr auto iq3_xxs_codebook = read_codebook<256, 4>(codebook_data::iq3_xxs);
constexpr auto iq3_s_codebook = read_codebook<512, 4>(codebook_data::iq3_s);

constexpr int8_t odd(unsigned field) { return static_cast<int8_t>(2 * field + 1); }

/// The eighth sign makes the number of negative ones even.
void unpack_seven_signs(unsigned bits, uint8_t* codes) {
  const auto seven = static_cast<uint8_t>(bits & 127);
  spread_bits(static_cast<uint8_t>(seven | __builtin_parity(seven) << 7), codes);
}

/// Seven signs for each 8 weights of a group, and then its scale.
void unpack_group_word(const std::array<uint8_t, 4>& bytes, size_t group, IntegerBlock& block) {
  const auto word = std::bit_cast<uint32_t>(bytes);
  for (size_t run = 0; run < 4; ++run) unpack_seven_signs(word >> 7 * run, block.codes + 32 * group + 8 * run);
  block.group_scales[group] = odd(word >> 28);
}

template <size_t size>
void unpack_scales(const std::array<uint8_t, size>& nibbles, IntegerBlock& block) {
  for (size_t group = 0; group < 2 * size; ++group) block.group_scales[group] = odd(field_at<4>(nibbles, group));
}

unsigned pack_seven_signs(const uint8_t* codes) {
  std::array<uint8_t, 1> bits{};
  pack_runs<1, 1>(codes, bits);
  return bits[0] & 127;
}

std::array<uint8_t, 4> pack_group_word(const IntegerBlock& block, size_t group) {
  uint32_t word = static_cast<uint32_t>(block.group_scales[group] / 2) << 28;
  for (size_t run = 0; run < 4; ++run) word |= pack_seven_signs(block.codes + 32 * group + 8 * run) << 7 * run;
  return std::bit_cast<std::array<uint8_t, 4>>(word);
}

struct StoredIQ1S {
  Half scale;
  std::array<uint8_t, 32> low_indexes;
  std::array<uint16_t, 8> groups;  // 3 high bits of each index, 3 of the scale, and the direction of the shift

  void unpack(IntegerBlock& block) const {
    for (size_t group = 0; group < 8; ++group) block.group_scales[group] = odd(groups[group] >> 12 & 7);
    for (size_t run = 0; run < 32; ++run) {
      block.indexes[run] = low_indexes[run] | (groups[run / 4] >> run % 4 * 3 & 7) << 8 | groups[run / 4] >> 15 << 11;
    }
  }
};

struct StoredIQ1M {
  std::array<uint8_t, 32> low_indexes;
  std::array<uint8_t, 16> high_indexes;  // each with the direction of its shift
  std::array<uint16_t, 4> quarters;      // four group scales of 3 bits, and a nibble of the block's scale

  void unpack(IntegerBlock& block) const {
    block.scales[0] = 0;
    for (size_t quarter = 0; quarter < 4; ++quarter) block.scales[0] |= quarters[quarter] >> 12 << 4 * quarter;
    for (size_t group = 0; group < 16; ++group)
      block.group_scales[group] = odd(quarters[group / 4] >> group % 4 * 3 & 7);
    for (size_t run = 0; run < 32; ++run) block.indexes[run] = low_indexes[run] | field_at<4>(high_indexes, run) << 8;
  }
  void set_scales(float scale, float /*minimum*/) {
    for (size_t quarter = 0; quarter < 4; ++quarter)
      quarters[quarter] = (quarters[quarter] & 0xfff) | to_half(scale) >> 4 * quarter << 12;
  }
};

struct StoredIQ2XXS {
  struct Group {
    std::array<uint8_t, 4> indexes;
    std::array<uint8_t, 4> word;
  };
  Half scale;
  std::array<Group, 8> groups;

  void unpack(IntegerBlock& block) const {
    for (size_t run = 0; run < 32; ++run) block.indexes[run] = groups[run / 4].indexes[run % 4];
    for (size_t group = 0; group < 8; ++group) unpack_group_word(groups[group].word, group, block);
  }
  void pack(const IntegerBlock& block) {
    for (size_t group = 0; group < 8; ++group) {
      pack_runs<8, 1>(block.indexes + 4 * group, groups[group].indexes);
      groups[group].word = pack_group_word(block, group);
    }
  }
};

struct StoredIQ2XS {
  Half scale;
  std::array<uint16_t, 32> runs;  // an index of 9 bits, and seven signs
  std::array<uint8_t, 8> group_scales;

  void unpack(IntegerBlock& block) const {
    unpack_scales(group_scales, block);
    for (size_t run = 0; run < 32; ++run) {
      block.indexes[run] = runs[run] & 511;
      unpack_seven_signs(runs[run] >> 9, block.codes + 8 * run);
    }
  }
  void pack(const IntegerBlock& block) {
    pack_runs<4, 1, 1>(block.group_scales, group_scales);
    for (size_t run = 0; run < 32; ++run) runs[run] = block.indexes[run] | pack_seven_signs(block.codes + 8 * run) << 9;
  }
};

struct StoredIQ2S {
  Half scale;
  std::array<uint8_t, 32> low_indexes;
  std::array<uint8_t, 32> signs;
  std::array<uint8_t, 8> high_indexes;
  std::array<uint8_t, 8> group_scales;

  void unpack(IntegerBlock& block) const {
    unpack_scales(group_scales, block);
    for (size_t run = 0; run < 32; ++run) {
      block.indexes[run] = low_indexes[run] | field_at<2>(high_indexes, run) << 8;
      spread_bits(signs[run], block.codes + 8 * run);
    }
  }
  void pack(const IntegerBlock& block) {
    pack_runs<4, 1, 1>(block.group_scales, group_scales);
    pack_runs<8, 1>(block.indexes, low_indexes);
    pack_runs<2, 1, 8>(block.indexes, high_indexes);
    pack_runs<1, 1>(block.codes, signs);
  }
};

struct StoredIQ3XXS {
  Half scale;
  std::array<uint8_t, 64> indexes;
  std::array<std::array<uint8_t, 4>, 8> words;

  void unpack(IntegerBlock& block) const {
    for (size_t run = 0; run < 64; ++run) block.indexes[run] = indexes[run];
    for (size_t group = 0; group < 8; ++group) unpack_group_word(words[group], group, block);
  }
  void pack(const IntegerBlock& block) {
    pack_runs<8, 1>(block.indexes, indexes);
    for (size_t group = 0; group < 8; ++group) words[group] = pack_group_word(block, group);
  }
};

struct StoredIQ3S {
  Half scale;
  std::array<uint8_t, 64> low_indexes;
  std::array<uint8_t, 8> high_indexes;
  std::array<uint8_t, 32> signs;
  std::array<uint8_t, 4> group_scales;

  void unpack(IntegerBlock& block) const {
    unpack_scales(group_scales, block);
    for (size_t run = 0; run < 64; ++run) block.indexes[run] = low_indexes[run] | field_at<1>(high_indexes, run) << 8;
    for (size_t run = 0; run < 32; ++run) spread_bits(signs[run], block.codes + 8 * run);
  }
  void pack(const IntegerBlock& block) {
    pack_runs<4, 1, 1>(block.group_scales, group_scales);
    pack_runs<8, 1>(block.indexes, low_indexes);
    pack_runs<1, 1, 8>(block.indexes, high_indexes);
    pack_runs<1, 1>(block.codes, signs);
  }
};

}  // namespace

constinit const TensorType types::iq1_s =
    quantized_type<StoredIQ1S, 50>(19, "IQ1_S", layouts::iq1_s, iq1_codebook.data());
constinit const TensorType types::iq1_m =
    quantized_type<StoredIQ1M, 56>(29, "IQ1_M", layouts::iq1_m, iq1_codebook.data());
constinit const TensorType types::iq2_xxs =
    quantized_type<StoredIQ2XXS, 66>(16, "IQ2_XXS", layouts::iq2_xxs, iq2_xxs_codebook.data());
constinit const TensorType types::iq2_xs =
    quantized_type<StoredIQ2XS, 74>(17, "IQ2_XS", layouts::iq2_xs, iq2_xs_codebook.data());
constinit const TensorType types::iq2_s =
    quantized_type<StoredIQ2S, 82>(22, "IQ2_S", layouts::iq2_s, iq2_s_codebook.data());
constinit const TensorType types::iq3_xxs =
    quantized_type<StoredIQ3XXS, 98>(18, "IQ3_XXS", layouts::iq3_xxs, iq3_xxs_codebook.data());
constinit const TensorType types::iq3_s =
    quantized_type<StoredIQ3S, 110>(21, "IQ3_S", layouts::iq3_s, iq3_s_codebook.data());

}  // namespace puna
