#include "backends/panels/format.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backends/panels/layout.h"
#include "base/error.h"
#include "base/pages.h"

namespace puna {
namespace {

constexpr uint32_t in_every_byte(int bits) { return 0x01010101U * ((1U << bits) - 1); }

/// Writes `count` fields as one row's words, which lie `stride` bytes apart.
template <int bits, size_t count>
void pack_fields(const uint8_t* fields, std::byte* first_word, size_t stride) {
  std::array<uint32_t, count * bits / 32> words{};
#pragma GCC unroll 64
  for (size_t step = 0; step < count / 4; ++step) {
    uint32_t four = 0;
    std::memcpy(&four, fields + 4 * step, 4);
    const size_t word = step * bits / 8;
    const int shift = static_cast<int>(step * bits % 8);
    if (shift + bits <= 8) {
      words[word] |= four << shift;
    } else {
      const uint32_t low = four & in_every_byte(shift + bits - 8);
      words[word] |= (four ^ low) << (8 - bits);
      words[word + 1] |= low;
    }
  }
#pragma GCC unroll 64
  for (size_t word = 0; word < words.size(); ++word) std::memcpy(first_word + word * stride, &words[word], 4);
}

void unpack_fields(int bits, size_t count, const std::byte* first_word, size_t stride, uint8_t* fields) {
  for (size_t step = 0; step < count / 4; ++step) {
    const std::byte* word = first_word + step * bits / 8 * stride;
    const int shift = static_cast<int>(step * bits % 8);
    uint32_t four = 0;
    std::memcpy(&four, word, 4);
    if (shift + bits <= 8) {
      four >>= shift;
    } else {
      uint32_t next = 0;
      std::memcpy(&next, word + stride, 4);
      const uint32_t low_mask = in_every_byte(shift + bits - 8);
      four = (four >> (8 - bits) & ~low_mask) | (next & low_mask);
    }
    four &= in_every_byte(bits);
    std::memcpy(fields + 4 * step, &four, 4);
  }
}

/// Where the factor that a panel stores at this position is in an IntegerBlock.
uint8_t& factor(IntegerBlock& block, size_t groups, size_t position) {
  const size_t index = (position & ~size_t{3}) | (position & 1) << 1 | (position >> 1 & 1);
  return index < groups ? reinterpret_cast<uint8_t&>(block.group_scales[index]) : block.group_minimums[index - groups];
}

void pack_trits(const uint8_t* codes, std::byte* first_word, size_t stride) {
  for (size_t index = 0; index < 52; ++index) {
    unsigned number = 0;
    for (size_t step = index / 4 * 5; step < index / 4 * 5 + 5; ++step)
      number = 3 * number + (step < 64 ? codes[4 * step + index % 4] : 0);
    first_word[index / 4 * stride + index % 4] = static_cast<std::byte>(divide_up(size_t{number} * 256, 243));
  }
}

void unpack_trits(const std::byte* first_word, size_t stride, uint8_t* codes) {
  constexpr std::array powers = {1, 3, 9, 27, 81};
  for (size_t index = 0; index < super_block_size; ++index) {
    const auto fraction = static_cast<uint8_t>(first_word[index / 20 * stride + index % 4]);
    codes[index] = static_cast<uint8_t>(static_cast<uint8_t>(fraction * powers[index / 4 % 5]) * 3 >> 8);
  }
}

/// Puts the even steps of each eight before the odd ones, or back.
template <bool is_back>
void reorder_signs(uint8_t* codes) {
  for (size_t first = 0; first < super_block_size; first += 32) {
    std::array<uint32_t, 8> steps{};
    std::memcpy(steps.data(), codes + first, sizeof(steps));
    for (size_t step = 0; step < 8; ++step) {
      const size_t place = step / 2 + step % 2 * 4;
      std::memcpy(codes + first + 4 * (is_back ? step : place), &steps[is_back ? place : step], 4);
    }
  }
}

template <IntegerLayout layout>
struct IntegerPacking {
  using Parts = BlockParts<layout>;
  static constexpr int odd_shift = layout.has_odd_factors ? 1 : 0;

  static size_t scale_place(size_t index, size_t rows, size_t row) { return (index * rows + row) * Parts::scale_bytes; }

  static void pack(IntegerBlock& block, std::byte* packed, size_t rows, size_t row) {
    const auto words = [&](size_t offset) { return packed + offset * rows + 4 * row; };
    for (size_t index = 0; index < Parts::scales; ++index)
      std::memcpy(packed + scale_place(index, rows, row), &block.scales[index], Parts::scale_bytes);
    if constexpr (layout.minimums)
      std::memcpy(packed + scale_place(Parts::scales, rows, row), &block.minimum_scale, sizeof(Half));
    if constexpr (Parts::factors > 0) {
      std::array<uint8_t, Parts::factors> factors{};
      for (size_t position = 0; position < factors.size(); ++position)
        factors[position] = factor(block, Parts::groups, position) >> odd_shift;
      pack_fields<layout.factor_bits, Parts::factors>(factors.data(), words(Parts::factors_offset), 4 * rows);
    }
    if constexpr (Parts::indexes > 0) {
      std::array<uint8_t, Parts::indexes> low{};
      std::array<uint8_t, Parts::indexes> high{};
      for (size_t run = 0; run < Parts::indexes; ++run) {
        low[run] = static_cast<uint8_t>(block.indexes[run]);
        high[run] = block.indexes[run] >> 8;
      }
      pack_fields<8, Parts::indexes>(low.data(), words(Parts::indexes_offset), 4 * rows);
      if constexpr (Parts::high_index_bits > 0)
        pack_fields<Parts::high_index_bits, Parts::indexes>(high.data(), words(Parts::high_indexes_offset), 4 * rows);
    }
    if constexpr (layout.has_trits) {
      pack_trits(block.codes, words(Parts::codes_offset), 4 * rows);
    } else if constexpr (layout.bits > 0) {
      if constexpr (layout.entry_size == 8) reorder_signs<false>(block.codes);
      pack_fields<layout.bits, layout.block_size>(block.codes, words(Parts::codes_offset), 4 * rows);
    }
  }

  static void unpack(const std::byte* packed, size_t rows, size_t row, IntegerBlock& block) {
    const auto read = [&](size_t offset, int bits, size_t count, uint8_t* fields) {
      if (bits > 0) unpack_fields(bits, count, packed + offset * rows + 4 * row, 4 * rows, fields);
    };
    block = {};
    for (size_t index = 0; index < Parts::scales; ++index)
      std::memcpy(&block.scales[index], packed + scale_place(index, rows, row), Parts::scale_bytes);
    if constexpr (layout.minimums)
      std::memcpy(&block.minimum_scale, packed + scale_place(Parts::scales, rows, row), sizeof(Half));
    std::array<uint8_t, 64> low{};
    std::array<uint8_t, 64> high{};
    read(Parts::factors_offset, layout.factor_bits, Parts::factors, low.data());
    for (size_t position = 0; position != Parts::factors; ++position)
      factor(block, Parts::groups, position) = low[position] << odd_shift | odd_shift;
    read(Parts::indexes_offset, 8, Parts::indexes, low.data());
    read(Parts::high_indexes_offset, Parts::high_index_bits, Parts::indexes, high.data());
    for (size_t run = 0; run != Parts::indexes; ++run) block.indexes[run] = low[run] | high[run] << 8;
    if constexpr (layout.has_trits) {
      unpack_trits(packed + Parts::codes_offset * rows + 4 * row, 4 * rows, block.codes);
    } else {
      read(Parts::codes_offset, layout.bits, layout.block_size, block.codes);
      if constexpr (layout.entry_size == 8) reorder_signs<true>(block.codes);
    }
  }
};

struct Packing {
  PanelFormat::Lines lines;
  void (*pack)(IntegerBlock& block, std::byte* packed, size_t rows, size_t row);
  void (*unpack)(const std::byte* packed, size_t rows, size_t row, IntegerBlock& block);
};

template <typename Parts>
constexpr PanelFormat::Lines lines_of{Parts::factors_offset, Parts::bytes, Parts::scale_bytes, 4};

template <size_t... indexes>
constexpr auto list_packings(std::index_sequence<indexes...> /*layouts*/) {
  return std::array{Packing{lines_of<BlockParts<layouts::all[indexes]>>, IntegerPacking<layouts::all[indexes]>::pack,
                            IntegerPacking<layouts::all[indexes]>::unpack}...};
}

constexpr auto packings = list_packings(std::make_index_sequence<layouts::count>());

/// A float panel is a transposed matrix of units: one element, or for BF16 two.
size_t unit_bytes(const TensorType& type) { return &type == &types::f16 ? 2 : 4; }

template <size_t unit>
void transpose(std::span<const std::byte> stored, size_t row_bytes, std::byte* panel, size_t panel_rows) {
  // A few lines of every row at a time, so that both sides stay in the cache.
  constexpr size_t strip = 256;
  const size_t whole_bytes = row_bytes / unit * unit;
  for (size_t first = 0; first < row_bytes; first += strip) {
    for (size_t row = 0; row < stored.size() / row_bytes; ++row) {
      const std::byte* source = stored.data() + row * row_bytes;
      size_t offset = first;
      for (; offset < std::min(first + strip, whole_bytes); offset += unit) {
        std::memcpy(panel + offset * panel_rows + row * unit, source + offset, unit);
      }
      if (offset == whole_bytes && offset < row_bytes) {
        std::memcpy(panel + offset * panel_rows + row * unit, source + offset, row_bytes - offset);
      }
    }
  }
}

}  // namespace

PanelFormat::PanelFormat(const TensorType& type, size_t rows, size_t columns)
    : type_(&type), rows_(rows), columns_(columns) {
  if (type.is_float()) {
    bytes_ = round_up(type.bytes(columns), unit_bytes(type)) * rows_;
    return;
  }
  layout_index_ = static_cast<size_t>(std::ranges::find(layouts::all, type.layout) - layouts::all);
  if (layout_index_ == layouts::count) fail("there is no kernel for the tensor type {}", type.name);
  bytes_ = columns / type.block_size * lines().block_bytes * rows_;
}

PanelFormat::Lines PanelFormat::lines() const {
  if (type_->is_float()) return {.block_bytes = bytes_ / rows_, .element_bytes = unit_bytes(*type_)};
  return packings[layout_index_].lines;
}

void PanelFormat::pack(std::span<const std::byte> stored, std::byte* panel) const {
  const size_t row_bytes = type_->bytes(columns_);
  if (type_->is_float()) {
    (unit_bytes(*type_) == 2 ? transpose<2> : transpose<4>)(stored, row_bytes, panel, rows_);
    return;
  }
  const Packing& packing = packings[layout_index_];
  IntegerBlock block;
  for (size_t row = 0; row < stored.size() / row_bytes; ++row) {
    std::byte* packed = panel;
    for (size_t offset = 0; offset < row_bytes;
         offset += type_->block_bytes, packed += packing.lines.block_bytes * rows_) {
      type_->unpack(&stored[row * row_bytes + offset], block);
      packing.pack(block, packed, rows_, row);
    }
  }
}

void PanelFormat::read_row(const std::byte* panel, size_t row, float* values) const {
  if (type_->is_float()) {
    const size_t unit = unit_bytes(*type_);
    const size_t unit_columns = unit / type_->block_bytes;
    for (size_t column = 0; column < columns_; column += unit_columns) {
      type_->to_floats(panel + (column / unit_columns * rows_ + row) * unit, values + column,
                       std::min(unit_columns, columns_ - column));
    }
    return;
  }
  const Packing& packing = packings[layout_index_];
  IntegerBlock block;
  for (size_t column = 0; column < columns_; column += type_->block_size, panel += packing.lines.block_bytes * rows_) {
    packing.unpack(panel, rows_, row, block);
    decode_block(*type_, block, values + column);
  }
}

}  // namespace puna
