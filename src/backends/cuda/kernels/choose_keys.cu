// The indexer of sparse attention.
#include "backends/cuda/kernels/cache.h"

namespace puna::cuda {
namespace {

/// Adds the merits that sixteen heads give a page. Lane (g, t) gets those of heads g and g + 8, for keys 2t and 2t + 1
/// of each eight.
PUNA_DEVICE void add_merits(const MeritArguments& arguments, int token, const std::byte* page, int first_head,
                            float (&merits)[8]) {
  const CachePart& keys = arguments.cache.keys;
  const int heads[2] = {first_head + quad_index(), first_head + quad_index() + 8};
  const auto halves = [&](int head, int column) {
    const auto element = [&](int index) {
      return head < arguments.heads && index < keys.size
                 ? arguments.queries[(times(token, arguments.heads) + head) * keys.size + index]
                 : 0;
    };
    return to_halves(element(column), element(column + 1));
  };
  float scores[4][4] = {};
  for (int run = 0; run < keys.runs; ++run) {
    PUNA_UNROLL
    for (int step = 0; step < 2; ++step) {
      const int column = run * run_columns + 8 * quad_lane() + 4 * step;
      const uint32_t queries[4] = {halves(heads[0], column), halves(heads[1], column), halves(heads[0], column + 2),
                                   halves(heads[1], column + 2)};
      PUNA_UNROLL
      for (int index = 0; index < 4; ++index) {
        const Words<4> line = load_line<true, false>(keys, page, run, index);
        multiply_tiles(scores[index], queries, line.at[2 * step], line.at[2 * step + 1]);
      }
    }
  }
  PUNA_UNROLL
  for (int half = 0; half < 2; ++half) {
    if (heads[half] >= arguments.heads) continue;
    const float weight = arguments.weights[times(token, arguments.heads) + heads[half]];
    PUNA_UNROLL
    for (int index = 0; index < 8; ++index)
      merits[index] += weight * greater(scores[index / 2][2 * half + index % 2], 0.0F);
  }
}

/// Counts up to 2^24 are exact in floats.
template <typename Test>
PUNA_DEVICE int count_keys(int keys, const Test& test) {
  float count = 0;
  for (int key = thread_index(); key < keys; key += block_threads()) count += test(key) ? 1 : 0;
  return static_cast<int>(block_sum(count));
}

}  // namespace

PUNA_KERNEL(rank_keys, MeritArguments, warp_lanes, 1) {
  take_turn();
  const int token = arguments.first_token + block_y();
  const TokenPlace place = arguments.cache.blocks.places[token];
  if (place.key_end <= arguments.count) return;
  uint32_t* ranks = arguments.ranks + times(block_y(), times(arguments.cache.blocks.table_width, page_rows));
  for (int page = block_x(); page * page_rows < place.key_end; page += arguments.page_step) {
    float merits[8] = {};
    for (int head = 0; head < arguments.heads; head += 16)
      add_merits(arguments, token, find_head(arguments.cache, place.sequence, page, 0), head, merits);
    PUNA_UNROLL
    for (int index = 0; index < 8; ++index) {
      for (int step = 4; step < warp_lanes; step *= 2) merits[index] += shuffle(merits[index], lane_index() ^ step);
      if (quad_index() == 0)
        ranks[page * page_rows + index / 2 * 8 + 2 * quad_lane() + index % 2] = rank_of(merits[index]);
    }
  }
}

/// Finds the least rank that is chosen bit by bit, and then how far along the keys of that rank are.
PUNA_KERNEL(choose_keys, ChooseArguments, 1024, 1) {
  take_turn();
  const int token = arguments.first_token + block_x();
  const int keys = arguments.blocks.places[token].key_end;
  const uint32_t* ranks = arguments.ranks + times(block_x(), times(arguments.blocks.table_width, page_rows));
  const bool takes_all = keys <= arguments.count;
  uint32_t least = 0;
  int end = 0;
  for (uint32_t bit = 1U << 31; !takes_all && bit != 0; bit /= 2) {
    if (count_keys(keys, [&](int key) { return ranks[key] >= (least | bit); }) >= arguments.count) least |= bit;
  }
  const auto is_chosen = [&](int key, int before) {
    return ranks[key] > least || (ranks[key] == least && key < before);
  };
  for (int bit = 1 << 24; !takes_all && bit != 0; bit /= 2) {
    if (end + bit <= keys && count_keys(keys, [&](int key) { return is_chosen(key, end + bit); }) <= arguments.count)
      end += bit;
  }
  for (int page = thread_index(); page * page_rows < keys; page += block_threads()) {
    uint32_t bits = 0;
    for (int key = page * page_rows; key < lesser(keys, (page + 1) * page_rows); ++key)
      bits |= (takes_all || is_chosen(key, end) ? 1U : 0) << key % page_rows;
    arguments.output[times(token, arguments.blocks.table_width) + page] = bits;
  }
}

}  // namespace puna::cuda
