// Flash attention over pages, with both products on the tensor cores. No warp waits for another.
#include "backends/cuda/kernels/cache.h"

namespace puna::cuda {
namespace {

constexpr uint32_t no_sequence = ~0U;
/// Scores are kept in powers of two.
constexpr float log2_of_e = 1.44269504F;

/// One of a lane's two rows of a tile: a head of a token.
struct Query {
  uint32_t sequence = no_sequence;
  int begin = 0;
  int end = 0;
  int row = 0;  // counted through the heads of all tokens
};

PUNA_DEVICE Query find_query(const AttendArguments& arguments, int tile, int tile_row) {
  const PagedCache& cache = arguments.cache;
  const int index = tile * arguments.tile_rows + tile_row;
  const int token = index / arguments.group;
  if (tile_row >= arguments.tile_rows || token >= cache.blocks.tokens) return {};
  const TokenPlace place = cache.blocks.places[token];
  return {static_cast<uint32_t>(place.sequence), greater(place.key_begin, place.index + 1 - cache.window),
          place.index + lesser(place.key_end - place.index, cache.window),
          (token * cache.key_heads + block_y()) * arguments.group + index % arguments.group};
}

/// The queries of one sequence in a tile. Another sequence's rows must not share the sums, since zero times NaN is NaN.
template <int runs, bool is_all_halves, bool is_general>
class Pass {
 public:
  PUNA_DEVICE Pass(const AttendArguments& arguments, const Query (&queries)[2], uint32_t sequence)
      : arguments_(arguments), sequence_(static_cast<int>(sequence)) {
    PUNA_UNROLL
    for (int half = 0; half < 2; ++half) own_[half] = queries[half].sequence == sequence ? queries[half] : Query{};
    const int size = arguments.cache.keys.size;
    const float scale = arguments.scale * log2_of_e;
    const auto halves = [&](const Query& query, int column) {
      const float* row = arguments.queries + times(query.row, size);
      const auto element = [&](int index) {
        return query.sequence == sequence && index < size ? row[index] * scale : 0;
      };
      return to_halves(element(column), element(column + 1));
    };
    PUNA_UNROLL_BY(4)
    for (int step = 0; step < 2 * key_runs(); ++step) {
      const int column = step / 2 * run_columns + 8 * quad_lane() + step % 2 * 4;
      store(query_tile(step), Words<4>{{halves(own_[0], column), halves(own_[1], column), halves(own_[0], column + 2),
                                        halves(own_[1], column + 2)}});
    }
  }

  PUNA_DEVICE void run(int split) {
    PUNA_UNROLL
    for (int half = 0; half < 2 && split == 0 && arguments_.sinks != nullptr; ++half) {
      highest_[half] = arguments_.sinks[own_[half].row % (arguments_.group * arguments_.cache.key_heads)] * log2_of_e;
      totals_[half] = quad_lane() == 0 ? 1 : 0;
    }
    const auto begin_of = [&](const Query& query) { return query.end == 0 ? ~0U : static_cast<uint32_t>(query.begin); };
    const auto begin = static_cast<int>(warp_least(lesser(begin_of(own_[0]), begin_of(own_[1]))));
    const auto end = static_cast<int>(warp_most(greater(own_[0].end, own_[1].end)));
    PUNA_NO_UNROLL
    for (int page = begin / page_rows + split; page * page_rows < end; page += arguments_.splits) {
      const uint32_t chosen[2] = {chosen_keys(own_[0], page), chosen_keys(own_[1], page)};
      if (is_general && warp_most(chosen[0] | chosen[1]) == 0) continue;
      const std::byte* head = find_head(arguments_.cache, sequence_, page, block_y());
      if (arguments_.splits > 1) prefetch(head, arguments_.cache.head_bytes);
      uint32_t shares[2][4];
      weigh_keys(head, page * page_rows, chosen, shares);
      add_values(head, end - page * page_rows, shares);
    }
    PUNA_UNROLL
    for (int half = 0; half < 2; ++half) write_row(half, split);
  }

 private:
  PUNA_DEVICE int key_runs() const { return is_general ? arguments_.cache.keys.runs : runs; }
  PUNA_DEVICE static int first_value_run() { return is_general ? block_z() * runs : 0; }

  PUNA_DEVICE uint32_t chosen_keys(const Query& query, int page) const {
    if (!is_general || arguments_.chosen == nullptr) return ~0U;
    if (page * page_rows >= query.end) return 0;
    return arguments_.chosen[times(query.row / arguments_.group, arguments_.cache.blocks.table_width) + page];
  }

  PUNA_DEVICE float distance_bias(const Query& query, int key) const {
    const int heads = arguments_.group * arguments_.cache.key_heads;
    const int reach = arguments_.reach;
    const int distance = greater(lesser(key - arguments_.cache.blocks.places[query.row / heads].index, reach), -reach);
    return arguments_.distance_bias[times(query.row % heads, 2 * reach + 1) + (reach + distance)];
  }

  /// Each lane keeps its own part of the queries in shared memory, to leave the registers to the sums.
  PUNA_DEVICE static std::byte* query_tile(int step) {
    return shared_memory() + (step * block_threads() + thread_index()) * sizeof(Words<4>);
  }

  PUNA_DEVICE void weigh_keys(const std::byte* head, int first_key, const uint32_t (&chosen)[2],
                              uint32_t (&shares)[2][4]) {
    const CachePart& keys = arguments_.cache.keys;
    float scores[4][4] = {};
    // A smaller head repeats its last run, against zeros. A branch would keep the loads from going out together.
    PUNA_UNROLL_BY(is_all_halves && runs <= 4 ? runs : 2)
    for (int run = 0; run < key_runs(); ++run) {
      const auto first = load<Words<4>>(query_tile(2 * run));
      const auto second = load<Words<4>>(query_tile(2 * run + 1));
      PUNA_UNROLL
      for (int index = 0; index < 4; ++index) {
        const Words<4> line = load_line<true, is_all_halves>(keys, head, lesser(run, keys.runs - 1), index);
        multiply_tiles(scores[index], first.at, line.at[0], line.at[1]);
        multiply_tiles(scores[index], second.at, line.at[2], line.at[3]);
      }
    }
    PUNA_UNROLL
    for (int half = 0; half < 2; ++half) {
      float highest = highest_[half];
      PUNA_UNROLL
      for (int index = 0; index < 8; ++index) {
        const int key = first_key + index / 2 * 8 + 2 * quad_lane() + index % 2;
        float& score = scores[index / 2][2 * half + index % 2];
        if (const float cap = arguments_.cap * log2_of_e; is_general && cap > 0)
          score = cap - 2 * cap / (expf(2 * score / cap) + 1);
        if (is_general && arguments_.distance_bias != nullptr) score += distance_bias(own_[half], key) * log2_of_e;
        const bool is_chosen = !is_general || (chosen[half] >> (key - first_key) & 1) != 0;
        score = key >= own_[half].begin && key < own_[half].end && is_chosen ? score : float_of(negative_infinity);
        highest = fmaxf(highest, score);
      }
      highest = warp_highest<4>(highest);
      const float decay = exp2f(highest_[half] - highest);
      highest_[half] = highest;
      totals_[half] *= decay;
      PUNA_UNROLL
      for (int line = 0; line < 4; ++line) {
        const float first = exp2f(scores[line][2 * half] - highest);
        const float second = exp2f(scores[line][2 * half + 1] - highest);
        totals_[half] += first + second;
        shares[line / 2][line % 2 * 2 + half] = to_halves(first, second);
      }
      PUNA_UNROLL
      for (int index = 0; index < 8 * runs; ++index) sums_[index / 2][2 * half + index % 2] *= decay;
    }
  }

  /// Past `tokens`, the page holds whatever its last owner left.
  PUNA_DEVICE void add_values(const std::byte* head, int tokens, const uint32_t (&shares)[2][4]) {
    const CachePart& values = arguments_.cache.values;
    uint32_t masks[4];
    PUNA_UNROLL
    for (int word = 0; word < 4; ++word) {
      const int left = tokens - 8 * word - 2 * quad_lane();
      masks[word] = left > 1 ? ~0U : left == 1 ? 0xffffU : 0;
    }
    PUNA_UNROLL
    for (int index = 0; index < 4 * runs; ++index) {
      // The sums of the largest heads leave registers for only a few loads at a time.
      if (is_all_halves && runs > 4 && index % 8 == 0 && index >= 4 * values.runs) break;
      const Words<4> line = load_line<false, is_all_halves>(
          values, head, lesser(first_value_run() + index / 4, values.runs - 1), index % 4);
      multiply_tiles(sums_[index], shares[0], line.at[0] & masks[0], line.at[1] & masks[1]);
      multiply_tiles(sums_[index], shares[1], line.at[2] & masks[2], line.at[3] & masks[3]);
    }
  }

  PUNA_DEVICE void write_row(int half, int split) const {
    const float total = warp_sum<4>(totals_[half]);
    if (own_[half].sequence == no_sequence) return;
    const int size = arguments_.cache.values.size;
    const size_t row = times(own_[half].row, arguments_.splits) + split;
    const bool is_partial = arguments_.partials != nullptr;
    if (quad_lane() == 0 && first_value_run() == 0) {
      if (is_partial) {
        arguments_.partials[row] = {highest_[half], total};
      } else if (is_general && arguments_.log_totals != nullptr) {
        arguments_.log_totals[row] = highest_[half] / log2_of_e + logf(total);
      }
    }
    const float scale = is_partial ? 1 : 1 / total;
    PUNA_UNROLL
    for (int index = 0; index < 8 * runs; ++index) {
      const int column = first_value_run() * run_columns + index / 2 * 8 + 2 * quad_lane() + index % 2;
      if (column < size) arguments_.output[row * size + column] = sums_[index / 2][2 * half + index % 2] * scale;
    }
  }

  const AttendArguments& arguments_;
  int sequence_;
  Query own_[2];
  float sums_[4 * runs][4] = {};
  // Finite, so that a page in which a row sees nothing gives it zeros.
  float highest_[2] = {-1e30F, -1e30F};
  float totals_[2] = {};
};

template <int runs, bool is_all_halves, bool is_general>
PUNA_DEVICE void attend(const AttendArguments& arguments) {
  take_turn();
  const int warp = block_x() * block_warps() + warp_index();
  const int tile = warp / arguments.splits;
  for (uint32_t next = 0;;) {
    const Query queries[2] = {find_query(arguments, tile, quad_index()), find_query(arguments, tile, quad_index() + 8)};
    const auto waiting = [&](const Query& query) { return query.sequence >= next ? query.sequence : no_sequence; };
    const uint32_t sequence = warp_least(lesser(waiting(queries[0]), waiting(queries[1])));
    if (sequence == no_sequence) return;
    Pass<runs, is_all_halves, is_general>(arguments, queries, sequence).run(warp % arguments.splits);
    next = sequence + 1;
  }
}

}  // namespace

#define PUNA_ATTEND(variant)                                                                   \
  PUNA_KERNEL(attend_##variant, AttendArguments, AttendArguments::most_warps* warp_lanes, 2) { \
    attend<(2 << (variant) % 3), ((variant) < 3), false>(arguments);                           \
  }
PUNA_ATTEND(0)
PUNA_ATTEND(1)
PUNA_ATTEND(2)
PUNA_ATTEND(3)
PUNA_ATTEND(4)
PUNA_ATTEND(5)
PUNA_KERNEL(attend_6, AttendArguments, AttendArguments::most_warps* warp_lanes, 2) {
  attend<AttendArguments::slice_runs, false, true>(arguments);
}

PUNA_KERNEL(merge, MergeArguments, AttendArguments::most_runs* warp_lanes, 1) {
  take_turn();
  const size_t first = times(block_x(), arguments.splits);
  const PartialSoftmax own =
      lane_index() < arguments.splits ? arguments.partials[first + lane_index()] : PartialSoftmax{-1e30F, 0};
  const float highest = warp_highest(own.highest);
  const float weight = exp2f(own.highest - highest);
  const float total = warp_sum(weight * own.total);
  const float share = weight / total;
  if (arguments.log_totals != nullptr && thread_index() == 0)
    arguments.log_totals[block_x()] = highest / log2_of_e + logf(total);
  const int column = lesser(thread_index(), arguments.size - 1);
  float parts[AttendArguments::most_splits];
  PUNA_UNROLL
  for (int split = 0; split < AttendArguments::most_splits; ++split)
    parts[split] = split < arguments.splits ? arguments.parts[(first + split) * arguments.size + column] : 0;
  float sum = 0;
  PUNA_UNROLL
  for (int split = 0; split < AttendArguments::most_splits; ++split) sum += parts[split] * shuffle(share, split);
  if (thread_index() < arguments.size) arguments.output[times(block_x(), arguments.size) + column] = sum;
}

/// Each warp takes a run of the head.
PUNA_KERNEL(store_keys, StoreArguments, AttendArguments::most_runs* warp_lanes, 1) {
  take_turn();
  const PagedCache& cache = arguments.cache;
  const int token = block_x();
  const bool is_query = block_y() < arguments.heads;
  const bool is_value = block_y() >= arguments.heads + cache.key_heads;
  const CachePart& part = is_value ? cache.values : cache.keys;
  if (warp_index() >= part.runs) return;
  const int head = is_query ? block_y() : (block_y() - arguments.heads) % cache.key_heads;
  const size_t first = (times(token, is_query ? arguments.heads : cache.key_heads) + head) * part.size;
  const float* input = (is_query ? arguments.queries : is_value ? arguments.values : arguments.keys) + first;
  const float* norm = is_query ? arguments.query_norm : is_value ? nullptr : arguments.key_norm;
  float scale = 1;
  if (norm != nullptr) {
    float squares = 0;
    for (int column = lane_index(); column < part.size; column += warp_lanes) squares += input[column] * input[column];
    scale = 1 / sqrtf(warp_sum(squares) / static_cast<float>(part.size) + arguments.epsilon);
  }
  const auto normalized = [&](int column) {
    return norm == nullptr ? input[column] : input[column] * scale * norm[column];
  };

  const int column = thread_index();
  float value = column < part.size ? normalized(column) : 0;
  if (const int pairs = arguments.pairs; !is_value && column < 2 * pairs) {
    const bool is_adjacent = arguments.pairing == RopePairs::adjacent;
    const bool is_second = is_adjacent ? column % 2 == 1 : column >= pairs;
    const int distance = is_adjacent ? 1 : pairs;
    const float* angle = arguments.angles + times(2 * token, pairs) + (is_adjacent ? column / 2 : column % pairs);
    value =
        value * angle[0] + (is_second ? normalized(column - distance) : -normalized(column + distance)) * angle[pairs];
  }
  if (is_query) {
    if (column < part.size) arguments.output[first + column] = value;
    return;
  }
  const TokenPlace place = cache.blocks.places[token];
  if (place.index >= place.key_end) return;
  store_run(part, !is_value, find_head(cache, place.sequence, place.index / page_rows, head), place.index % page_rows,
            warp_index(), value);
}

}  // namespace puna::cuda
