// Attention over pages. A key that a query does not see gets the share 0, which changes no sum, so a query's
// result does not depend on the others in its tile.
#include "backends/cpu/kernels/cache.h"

namespace puna::cpu::PUNA_ISA {
namespace {

using Scores = float[span_tokens];

/// The keys that any query of a tile sees, and the whole panels that hold them.
struct KeyRange {
  size_t begin;
  size_t end;

  PUNA_INLINE size_t panels_begin() const { return begin / panel_rows * panel_rows; }
  PUNA_INLINE size_t panels_end() const { return (end + panel_rows - 1) / panel_rows * panel_rows; }
  PUNA_INLINE size_t first_page() const { return begin / page_tokens; }
  PUNA_INLINE bool is_last(size_t page) const { return (page + 1) * page_tokens >= end; }
};

/// Turns a query's scores into shares that are not yet divided by their total.
void soften(const SpanQuery& query, KeyRange keys, const Span& span, Scores& scores) {
  const float scale = span.scale;
  const size_t first = keys.panels_begin();
  const size_t end = keys.panels_end();
  for (size_t key = first; span.cap > 0 && key < end; key += lanes)
    store(scores + key, soft_capped(load(scores + key), span.cap / scale));
  for (size_t key = query.begin; query.distance_bias != nullptr && key < query.end; ++key) {
    const ptrdiff_t distance = query.first_distance + static_cast<ptrdiff_t>(key);
    scores[key] += query.distance_bias[greater(lesser(distance, span.reach), -span.reach)] / scale;
  }
  for (size_t key = first; key < query.begin; ++key) scores[key] = -__builtin_inff();
  for (size_t key = query.end; key < end; ++key) scores[key] = -__builtin_inff();
  Floats highests[panel_vectors] = {broadcast(-__builtin_inff()), broadcast(-__builtin_inff())};
  for (size_t key = first; key < end; key += panel_rows) {
    highests[0] = greater(highests[0], load(scores + key));
    highests[1] = greater(highests[1], load(scores + key + lanes));
  }
  const float highest = greatest_of(greater(highests[0], highests[1]));
  Floats totals{};
  for (size_t key = first; key < end; key += lanes) {
    const Floats shares = exponential_of_small((load(scores + key) - highest) * scale);
    store(scores + key, shares);
    totals += shares;
  }
  query.result->highest = highest * scale;
  query.result->total = sum_of(totals);
}

template <typename Elements, size_t rows>
[[gnu::noinline]] void score_keys(const Span& span, const SpanQuery* queries, KeyRange keys, Scores* scores) {
  const HeadPart& part = span.layout.keys;
  const size_t size = span.layout.key_size;
  const size_t run = has_scales<Elements> ? cache_run : size;
  const std::byte* inputs[rows];
  PUNA_UNROLL
  for (size_t row = 0; row < rows; ++row) inputs[row] = reinterpret_cast<const std::byte*>(queries[row].query);
  for (size_t first = keys.panels_begin(); first < keys.end; first += panel_rows) {
    const size_t page = first / page_tokens;
    const size_t token = first % page_tokens;
    const std::byte* head = span.pages[page];
    const std::byte* ahead =
        keys.is_last(page) ? span.pages[keys.first_page()] + span.layout.values.offset : span.pages[page + 1];
    for (size_t column = 0; column < size; column += run) {
      const size_t offset = line_offset<Elements>(part, token / panel_rows * part.stored_size + column);
      Floats sums[rows][panel_vectors] = {};
      add_panel<Elements>(head + offset, lesser(run, size - column), inputs, column * sizeof(float),
                          {ahead + offset, step_bytes<Elements>}, sums);
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector) {
        Floats scales{};
        if constexpr (has_scales<Elements>) {
          __builtin_prefetch(ahead + scale_offset(part, token, column));
          scales = from_halves(load<Halves>(head + scale_offset(part, token + vector * lanes, column)));
        }
        PUNA_UNROLL
        for (size_t row = 0; row < rows; ++row) {
          float* score = scores[row] + first + vector * lanes;
          const Floats sum = sums[row][vector];
          store(score, has_scales<Elements> ? multiply_add(sum, scales, column == 0 ? Floats{} : load(score)) : sum);
        }
      }
    }
  }
}

/// The shares of a page's tokens, times the scales of a run of their values.
template <size_t rows>
PUNA_INLINE void scale_shares(const std::byte* scales, size_t page, KeyRange keys, const Scores* shares,
                              Scores* scaled) {
  const size_t end = lesser(keys.panels_end(), (page + 1) * page_tokens);
  for (size_t key = greater(keys.panels_begin(), page * page_tokens); key < end; key += lanes) {
    const Floats own = from_halves(load<Halves>(scales + key % page_tokens * sizeof(Half)));
    PUNA_UNROLL
    for (size_t row = 0; row < rows; ++row) store(scaled[row] + key, load(shares[row] + key) * own);
  }
}

template <typename Elements, size_t rows>
[[gnu::noinline]] void mix_values(const Span& span, const SpanQuery* queries, KeyRange keys, const Scores* shares) {
  const HeadPart& part = span.layout.values;
  alignas(Floats) Scores scaled[rows];
  const std::byte* inputs[rows];
  float* results[rows];
  PUNA_UNROLL
  for (size_t row = 0; row < rows; ++row) {
    inputs[row] = reinterpret_cast<const std::byte*>(has_scales<Elements> ? scaled[row] : shares[row]);
    results[row] = queries[row].result->values;
  }
  for (size_t page = keys.first_page(); page * page_tokens < keys.end; ++page) {
    const size_t begin = greater(keys.begin / Elements::parts * Elements::parts, page * page_tokens);
    const size_t end = lesser(keys.end, (page + 1) * page_tokens);
    const std::byte* head = span.pages[page];
    const std::byte* ahead =
        keys.is_last(page) ? span.pages[span_tokens / page_tokens] - part.offset : span.pages[page + 1];
    for (size_t column = 0; column < span.layout.padded_value_size; column += panel_rows) {
      if (has_scales<Elements> && column % cache_run == 0) {
        __builtin_prefetch(ahead + scale_offset(part, 0, column));
        scale_shares<rows>(head + scale_offset(part, 0, column), page, keys, shares, scaled);
      }
      Floats sums[rows][panel_vectors] = {};
      if (page != keys.first_page()) {
        PUNA_UNROLL
        for (size_t row = 0; row < rows; ++row) {
          sums[row][0] = load(results[row] + column);
          sums[row][1] = load(results[row] + column + lanes);
        }
      }
      const size_t offset = line_offset<Elements>(part, column / panel_rows * page_tokens + begin % page_tokens);
      add_panel<Elements>(head + offset, end - begin, inputs, begin * sizeof(float),
                          {ahead + offset, step_bytes<Elements>}, sums);
      PUNA_UNROLL
      for (size_t row = 0; row < rows; ++row) {
        store(results[row] + column, sums[row][0]);
        store(results[row] + column + lanes, sums[row][1]);
      }
    }
  }
}

void attend(const Span& span, const SpanQuery* queries, size_t count) {
  KeyRange keys{span_tokens, 0};
  for (size_t row = 0; row < count; ++row) {
    keys = {lesser(keys.begin, queries[row].begin), greater(keys.end, queries[row].end)};
  }
  alignas(Floats) Scores scores[float_tile_rows];
  with_elements(span.layout.keys.type, [&]<typename Elements> {
    with_rows<float_tile_rows>(count, [&]<size_t rows> { score_keys<Elements, rows>(span, queries, keys, scores); });
  });
  for (size_t row = 0; row < count; ++row) soften(queries[row], keys, span, scores[row]);
  with_elements(span.layout.values.type, [&]<typename Elements> {
    with_rows<float_tile_rows>(count, [&]<size_t rows> { mix_values<Elements, rows>(span, queries, keys, scores); });
  });
}

void add_merits(const Span& span, size_t keys, const float* queries, const float* weights, size_t count,
                float* merits) {
  SpanQuery tile[float_tile_rows] = {};
  for (size_t row = 0; row < count; ++row) tile[row] = {queries + row * span.layout.key_size};
  const KeyRange range{0, keys};
  alignas(Floats) Scores scores[float_tile_rows];
  with_elements(span.layout.keys.type, [&]<typename Elements> {
    with_rows<float_tile_rows>(count, [&]<size_t rows> { score_keys<Elements, rows>(span, tile, range, scores); });
  });
  for (size_t row = 0; row < count; ++row) {
    for (size_t key = 0; key < range.panels_end(); key += lanes)
      store(merits + key,
            multiply_add(greater(load(scores[row] + key), Floats{}), broadcast(weights[row]), load(merits + key)));
  }
}

void merge(const PartialAttention& next, PartialAttention& merged, size_t count) {
  const float highest = greater(merged.highest, next.highest);
  const Floats old_weight = exponential(broadcast(merged.highest - highest));
  const Floats new_weight = exponential(broadcast(next.highest - highest));
  merged.highest = highest;
  merged.total = merged.total * old_weight[0] + next.total * new_weight[0];
  for (size_t first = 0; first < count; first += lanes) {
    store(merged.values + first,
          multiply_add(load(next.values + first), new_weight, load(merged.values + first) * old_weight));
  }
}

}  // namespace

void add_attention_kernels(Kernels& table) {
  table.attention = {float_tile_rows, store_token, copy_token, add_merits, attend, merge};
}

}  // namespace puna::cpu::PUNA_ISA
