#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "quant/tensor_type.h"

namespace puna {

/// Describes a quantized type from its stored block: a struct with the file's exact layout and an `unpack` method. It
/// has either a half called `scale`, with any `minimum_scale`, or a `set_scales` method. Any `pack` method
/// fills a block of zeros.
template <typename Stored, size_t bytes>
constexpr TensorType quantized_type(uint32_t id, std::string_view name, const IntegerLayout& layout,
                                    const uint32_t* codebook = nullptr) {
  static_assert(sizeof(Stored) == bytes);
  const auto unpack = [](const std::byte* source, IntegerBlock& block) {
    // The copy cannot alias `block`, which lets the compiler vectorise the unpacking.
    Stored stored;
    std::memcpy(&stored, source, bytes);
    if constexpr (requires { stored.scale; }) block.scales[0] = stored.scale;
    if constexpr (requires { stored.minimum_scale; }) block.minimum_scale = stored.minimum_scale;
    stored.unpack(block);
  };
  decltype(TensorType::pack) pack = nullptr;
  if constexpr (requires { &Stored::pack; }) {
    pack = [](const IntegerBlock& block, std::byte* target) {
      Stored stored{};
      if constexpr (requires { stored.scale; }) stored.scale = block.scales[0];
      if constexpr (requires { stored.minimum_scale; }) stored.minimum_scale = block.minimum_scale;
      stored.pack(block);
      std::memcpy(target, &stored, bytes);
    };
  }
  const auto set_scales = [](std::byte* target, float scale, [[maybe_unused]] float minimum_scale) {
    Stored stored;
    std::memcpy(&stored, target, bytes);
    if constexpr (requires { stored.set_scales(scale, minimum_scale); }) {
      stored.set_scales(scale, minimum_scale);
    } else {
      stored.scale = to_half(scale);
      if constexpr (requires { stored.minimum_scale; }) stored.minimum_scale = to_half(minimum_scale);
    }
    std::memcpy(target, &stored, bytes);
  };
  return {.id = id,
          .name = name,
          .block_size = layout.block_size,
          .block_bytes = bytes,
          .layout = layout,
          .unpack = unpack,
          .pack = pack,
          .set_scales = set_scales,
          .codebook = codebook};
}

/// Each `run` bytes hold several runs of codes of `width` bits, the first run in their lowest bits. The codes are
/// written, or with a `shift` put above the bits that are there.
template <int width, size_t run, int shift = 0, size_t size>
void unpack_runs(const std::array<uint8_t, size>& bytes, uint8_t* codes) {
  for (size_t first = 0; first < size; first += run) {
#pragma GCC unroll 8
    for (int bit = 0; bit < 8; bit += width, codes += run) {
      for (size_t index = 0; index < run; ++index) {
        const int field = bytes[first + index] >> bit & ((1 << width) - 1);
        codes[index] = static_cast<uint8_t>(shift == 0 ? field : codes[index] | field << shift);
      }
    }
  }
}

/// The reverse. With runs of 1, the fields are consecutive.
template <int width, size_t run, int shift = 0, size_t size, typename Code>
void pack_runs(const Code* codes, std::array<uint8_t, size>& bytes) {
  for (size_t first = 0; first < size; first += run) {
#pragma GCC unroll 8
    for (int bit = 0; bit < 8; bit += width, codes += run) {
      for (size_t index = 0; index < run; ++index)
        bytes[first + index] |= (codes[index] >> shift & ((1 << width) - 1)) << bit;
    }
  }
}

/// Field `index` of consecutive fields, which start at the lowest bit.
template <int width, size_t size>
constexpr int field_at(const std::array<uint8_t, size>& bytes, size_t index) {
  return bytes[index * width / 8] >> (index * width % 8) & ((1 << width) - 1);
}

/// A code of 0 or 1 for each bit of a byte, the lowest first.
inline void spread_bits(uint8_t byte, uint8_t* codes) {
  const uint64_t spread =
      (((byte * 0x0101010101010101U & 0x8040201008040201U) + 0x7f7f7f7f7f7f7f7fU) >> 7) & 0x0101010101010101U;
  std::memcpy(codes, &spread, sizeof(spread));
}

}  // namespace puna
