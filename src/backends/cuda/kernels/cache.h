#pragma once

#include "backends/cuda/kernels/common.h"

// Where keys and values lie in a page. A run of 32 columns has four lines, each with 8 elements for each lane (g, t):
//   line n of the keys has columns 8t and on of token 8n + g;
//   line n of the values has column 8n + g of tokens 2t, 2t + 1, 2t + 8, 2t + 9, and so on.
// The scales of a run are in the order of the tokens for keys, and in the order of a quad's elements for values.
// Whole numbers are kept above their lowest.
namespace puna::cuda {

inline constexpr int run_columns = static_cast<int>(cache_run);
inline constexpr int page_rows = static_cast<int>(page_tokens);
inline constexpr int line_elements = 8 * warp_lanes;
static_assert(run_columns == 32 && page_rows == 32);

PUNA_DEVICE int value_place(int token) { return token % 8 / 2 * 8 + token / 8 * 2 + token % 2; }

PUNA_DEVICE int element_place(bool is_key, int token, int column) {
  const int in_run = column % run_columns;
  return (column - in_run) * page_rows +
         (is_key ? token * run_columns + in_run : in_run * page_rows + value_place(token));
}

/// This lane's elements of a line, as halves.
template <bool is_key, bool is_all_halves>
PUNA_DEVICE Words<4> load_line(const CachePart& part, const std::byte* head, int run, int line) {
  const int first = (4 * run + line) * line_elements + 8 * lane_index();
  const std::byte* elements = head + part.offset;
  if (is_all_halves || part.type == CacheType::f16) return load<Words<4>>(elements + 2 * first);
  Words<4> result;
  if (part.type == CacheType::bf16) {
    result = load<Words<4>>(elements + 2 * first);
    PUNA_UNROLL
    for (uint32_t& word : result.at) word = to_halves(float_of(word << 16), float_of(word & 0xffff0000U));
    return result;
  }
  if (part.type == CacheType::q8_0) {
    const auto bytes = load<Words<2>>(elements + first);
    result = {{bytes_to_halves<0, 1, 128>(bytes.at[0]), bytes_to_halves<2, 3, 128>(bytes.at[0]),
               bytes_to_halves<0, 1, 128>(bytes.at[1]), bytes_to_halves<2, 3, 128>(bytes.at[1])}};
  } else {
    // The even elements are in the low half of the word.
    const auto nibbles = load<uint32_t>(elements + first / 2);
    PUNA_UNROLL
    for (int word = 0; word < 4; ++word)
      result.at[word] =
          subtract_halves(mask_into(nibbles >> 4 * word, 0x000f000fU, halves_of_1024), halves_of_1024 + 0x80008U);
  }
  const std::byte* run_scales = head + part.scales_offset + 2 * run * page_rows;
  Words<4> scales;
  if constexpr (is_key) {
    const uint32_t scale = load<uint16_t>(run_scales + 2 * (8 * line + quad_index())) * 0x10001U;
    scales = {{scale, scale, scale, scale}};
  } else {
    scales = load<Words<4>>(run_scales + 16 * quad_lane());
  }
  PUNA_UNROLL
  for (int word = 0; word < 4; ++word) result.at[word] = multiply_add_halves(result.at[word], scales.at[word], 0);
  return result;
}

/// A run of one token, with a column in each lane.
PUNA_DEVICE void store_run(const CachePart& part, bool is_key, std::byte* head, int token, int run, float value) {
  const int place = element_place(is_key, token, run * run_columns + lane_index());
  std::byte* elements = head + part.offset;
  if (part.type == CacheType::f16) return store(elements + 2 * place, static_cast<uint16_t>(to_halves(value, 0)));
  if (part.type == CacheType::bf16) {
    const uint32_t bits = bits_of(value);
    const uint32_t rounded = rank_of(value) == ~0U ? bits | 0x400000U : bits + 0x7fff + (bits >> 16 & 1);
    return store(elements + 2 * place, static_cast<uint16_t>(rounded >> 16));
  }
  const float limit = part.type == CacheType::q8_0 ? 128 : 8;
  const bool is_largest = magnitude_of(value) == warp_most(magnitude_of(value));
  const float largest = shuffle(value, static_cast<int>(warp_least(is_largest ? lane_index() : warp_lanes)));
  const uint32_t scale_bits = to_halves(largest / -limit, 0);
  const float scale = first_half(scale_bits);
  const auto code =
      static_cast<uint32_t>(limit + (scale == 0 ? 0 : fminf(fmaxf(rintf(value / scale), -limit), limit - 1)));
  if (lane_index() == 0) {
    store(head + part.scales_offset + 2 * (run * page_rows + (is_key ? token : value_place(token))),
          static_cast<uint16_t>(scale_bits));
  }
  if (part.type == CacheType::q8_0) return store(elements + place, static_cast<uint8_t>(code));
  const int shift = place % 2 * 16 + place % 8 / 2 * 4;
  set_bits(reinterpret_cast<uint32_t*>(elements) + place / 8, 15U << shift, code << shift);
}

PUNA_DEVICE std::byte* find_head(const PagedCache& cache, int sequence, int page, int key_head) {
  return find_block(cache.blocks, sequence, page) + times(key_head, cache.head_bytes);
}

}  // namespace puna::cuda
