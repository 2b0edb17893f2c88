// Attention over pages. A key that a query does not see gets the share 0, which changes no sum, so a query's
// result does not depend on the others in its tile.
#include "backends/cpu/kernels/cache.h"
#include "backends/cpu/kernels/float_panel.h"

namespace puna::cpu::PUNA_ISA {
namespace {

constexpr size_t line_bytes = step_bytes<HalfElements>;  // one column of a panel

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
void soften(const SpanQuery& query, KeyRange keys, float scale, float* scores) {
  const auto begin = static_cast<int32_t>(query.begin);
  const auto end = static_cast<int32_t>(query.end);
  const Floats unseen = broadcast(-__builtin_inff());
  Floats highests = unseen;
  for (size_t first = keys.panels_begin(); first < keys.panels_end(); first += lanes) {
    const Ints key = lane_numbers() + static_cast<int32_t>(first);
    const Floats seen =
        as<Words>(key - begin) < static_cast<uint32_t>(end - begin) ? load(scores + first) * scale : unseen;
    store(scores + first, seen);
    highests = greater(highests, seen);
  }
  const float highest = greatest_of(highests);
  Floats totals{};
  for (size_t first = keys.panels_begin(); first < keys.panels_end(); first += lanes) {
    const Floats shares = exponential(load(scores + first) - highest);
    store(scores + first, shares);
    totals += shares;
  }
  query.result->highest = highest;
  query.result->total = sum_of(totals);
}

template <size_t rows>
PUNA_INLINE void add_decoded(const float* lines, size_t count, const std::byte* const (&inputs)[rows],
                             size_t first_input, Floats (&sums)[rows][panel_vectors]) {
  const auto* panel = reinterpret_cast<const std::byte*>(lines);
  add_panel<SingleElements>(panel, count, inputs, first_input * sizeof(float), {panel, 0}, sums);
}

template <size_t rows>
PUNA_INLINE void score_keys(const Span& span, const SpanQuery* queries, KeyRange keys, float (*scores)[span_tokens]) {
  const HeadLayout& layout = span.layout;
  const std::byte* inputs[rows];
  PUNA_UNROLL for (size_t row = 0; row < rows; ++row) inputs[row] =
      reinterpret_cast<const std::byte*>(queries[row].query);
  for (size_t first = keys.panels_begin(); first < keys.end; first += panel_rows) {
    const size_t page = first / page_tokens;
    const std::byte* ahead =
        keys.is_last(page) ? span.pages[keys.first_page()] + layout.values.offset : span.pages[page + 1];
    Floats sums[rows][panel_vectors] = {};
    if (layout.keys.type == CacheType::f16) {
      const size_t offset = first % page_tokens * layout.key_size * sizeof(Half);
      add_panel<HalfElements>(span.pages[page] + offset, layout.key_size, inputs, 0, {ahead + offset, line_bytes},
                              sums);
    } else {
      for (size_t column = 0; column < layout.key_size; column += cache_run) {
        alignas(Floats) CacheTile tile;
        decode_keys(layout.keys, span.pages[page], ahead, first % page_tokens, column, tile);
        add_decoded(tile[0], lesser(cache_run, layout.key_size - column), inputs, column, sums);
      }
    }
    PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
      store(scores[row] + first, sums[row][0]);
      store(scores[row] + first + lanes, sums[row][1]);
    }
  }
}

template <size_t rows>
PUNA_INLINE void mix_values(const Span& span, const SpanQuery* queries, KeyRange keys, float (*shares)[span_tokens]) {
  const HeadLayout& layout = span.layout;
  const std::byte* inputs[rows];
  PUNA_UNROLL for (size_t row = 0; row < rows; ++row) inputs[row] = reinterpret_cast<const std::byte*>(shares[row]);
  for (size_t page = keys.first_page(); page * page_tokens < keys.end; ++page) {
    const size_t begin = greater(keys.begin, page * page_tokens);
    const size_t end = lesser(keys.end, (page + 1) * page_tokens);
    const std::byte* ahead =
        keys.is_last(page) ? span.pages[span_tokens / page_tokens] - layout.values.offset : span.pages[page + 1];
    for (size_t column = 0; column < layout.padded_value_size; column += panel_rows) {
      Floats sums[rows][panel_vectors] = {};
      if (begin != keys.begin) {
        PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
          sums[row][0] = load(queries[row].result->values + column);
          sums[row][1] = load(queries[row].result->values + column + lanes);
        }
      }
      if (layout.values.type == CacheType::f16) {
        const size_t offset =
            layout.values.offset + column * page_tokens * sizeof(Half) + begin % page_tokens * line_bytes;
        add_panel<HalfElements>(span.pages[page] + offset, end - begin, inputs, begin * sizeof(float),
                                {ahead + offset, line_bytes}, sums);
      } else {
        alignas(Floats) CacheTile tile;
        decode_values(layout.values, span.pages[page], ahead, column, tile);
        add_decoded(tile[begin % page_tokens], end - begin, inputs, begin, sums);
      }
      PUNA_UNROLL for (size_t row = 0; row < rows; ++row) {
        store(queries[row].result->values + column, sums[row][0]);
        store(queries[row].result->values + column + lanes, sums[row][1]);
      }
    }
  }
}

template <size_t rows>
[[gnu::noinline]] void attend_rows(const Span& span, const SpanQuery* queries, KeyRange keys) {
  alignas(Floats) float scores[rows][span_tokens];
  score_keys<rows>(span, queries, keys, scores);
  for (size_t row = 0; row < rows; ++row) soften(queries[row], keys, span.scale, scores[row]);
  mix_values<rows>(span, queries, keys, scores);
}

void attend(const Span& span, const SpanQuery* queries, size_t count) {
  KeyRange keys{span_tokens, 0};
  for (size_t row = 0; row < count; ++row) {
    keys = {lesser(keys.begin, queries[row].begin), greater(keys.end, queries[row].end)};
  }
  with_rows<float_tile_rows>(count, [&]<size_t rows> { attend_rows<rows>(span, queries, keys); });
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

void add_attention_kernels(Kernels& table) { table.attention = {float_tile_rows, store_token, attend, merge}; }

}  // namespace puna::cpu::PUNA_ISA
