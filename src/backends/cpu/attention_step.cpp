#include <array>
#include <cmath>

#include "backends/cpu/head_layout.h"
#include "backends/cpu/partials.h"

namespace puna::cpu {
namespace {

/// About how many queries read a span of keys while it is in the cache.
constexpr size_t bundle_queries = 128;
/// If bundles of one row give fewer than this for each thread, their spans become tasks of their own.
constexpr size_t least_bundles_per_thread = 4;

/// The queries of a run of rows that share one key head.
struct Bundle {
  Run rows;
  size_t key_head;
  size_t first_span;
  size_t end_span;
};

/// Both ways of sharing the work compute the same spans and merge them in the same order.
class AttentionStep final : public Step {
 public:
  AttentionStep(const Attention& op, const StepContext& context)
      : kernels_(context.kernels.attention),
        layout_(head_layout(context.kernels, op.stream.shape)),
        scale_(op.scale),
        cap_(op.cap),
        sinks_(op.sinks),
        distance_bias_(op.distance_bias),
        reach_(op.distance_bias ? op.distance_bias->columns() / 2 : 0),
        key_heads_(op.stream.shape.key_heads),
        group_(op.queries.width / layout_.key_size / key_heads_),
        bundle_rows_(divide_up(bundle_queries, group_)),
        most_spread_rows_(divide_up(least_bundles_per_thread * context.threads, key_heads_) - 1),
        most_spans_(divide_up(op.stream.blocks.width * page_tokens, span_tokens)),
        view_(op.stream, context.bindings),
        runs_(context),
        queries_(op.queries, context),
        results_(op, context),
        merged_(context.threads * bundle_rows_ * group_, layout_.padded_value_size, context.scratch),
        latest_(context.threads * most_tile_rows, layout_.padded_value_size, context.scratch),
        spread_(most_spread_rows_ * key_heads_ * group_ * most_spans_, layout_.padded_value_size, context.scratch) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    if (counts.tokens <= most_spread_rows_) {
      share_spans(worker, counts.tokens);
      return;
    }
    // Many threads need smaller bundles.
    const size_t rows = std::clamp<size_t>(counts.tokens / (most_spread_rows_ + 1), 1, bundle_rows_);
    const std::span<const Run> runs = runs_.find(worker, view_, counts.tokens, rows, rows);
    worker.share(key_heads_ * runs.size(), [&](size_t task) {
      attend_in_order(bundle(runs[task % runs.size()], task / runs.size()), worker.index());
    });
  }

 private:
  Bundle bundle(const Run& rows, size_t key_head) const {
    Bundle bundle{rows, key_head, SIZE_MAX, 0};
    for (size_t row = rows.first; row < rows.end; ++row) {
      bundle.first_span = std::min(bundle.first_span, view_.key_begin(row) / span_tokens);
      bundle.end_span = std::max(bundle.end_span, divide_up(view_.key_end(row), span_tokens));
    }
    return bundle;
  }

  size_t query_count(const Bundle& bundle) const { return (bundle.rows.end - bundle.rows.first) * group_; }

  const float* sink(const Bundle& bundle, size_t query) const {
    return sinks_.from(bundle.key_head * group_ + query % group_);
  }

  void attend_in_order(const Bundle& bundle, size_t worker) const {
    const size_t first_merged = worker * bundle_rows_ * group_;
    for (size_t query = 0; query < query_count(bundle); ++query)
      merged_.reset(first_merged + query, sink(bundle, query));
    for (size_t span = bundle.first_span; span < bundle.end_span; ++span) {
      attend(
          bundle, span,
          [&](size_t /*query*/, size_t place) { return &latest_.for_writing(worker * most_tile_rows + place); },
          [&](size_t query, const PartialAttention& partial) {
            kernels_.merge(partial, merged_[first_merged + query], layout_.padded_value_size);
          });
    }
    for (size_t query = 0; query < query_count(bundle); ++query) write(bundle, query, merged_[first_merged + query]);
  }

  void share_spans(Worker& worker, size_t rows) const {
    const Bundle all = bundle({0, rows}, 0);
    const size_t spans = all.end_span - all.first_span;
    const auto bundle_at = [&](size_t index) { return bundle({index % rows, index % rows + 1}, index / rows); };
    const auto slot = [&](size_t index, size_t span, size_t query) {
      return (index * spans + span - all.first_span) * group_ + query;
    };
    worker.share(key_heads_ * rows * spans, [&](size_t task) {
      const size_t span = all.first_span + task % spans;
      attend(
          bundle_at(task / spans), span,
          [&](size_t query, size_t /*place*/) { return &spread_.for_writing(slot(task / spans, span, query)); },
          [](size_t /*query*/, const PartialAttention& /*partial*/) {});
    });
    worker.share(key_heads_ * rows * group_, [&](size_t task) {
      const Bundle own = bundle_at(task / group_);
      PartialAttention& merged = merged_.reset(worker.index() * bundle_rows_ * group_, sink(own, task % group_));
      for (size_t span = own.first_span; span < own.end_span; ++span) {
        kernels_.merge(spread_[slot(task / group_, span, task % group_)], merged, layout_.padded_value_size);
      }
      write(own, task % group_, merged);
    });
  }

  /// Attends to one span, a tile of queries at a time. `destination(query, place in the tile)` says where a result
  /// goes, and `done(query, result)` is told of it. Queries that see none of the span are left out.
  template <typename Destination, typename Done>
  void attend(const Bundle& bundle, size_t span_index, const Destination& destination, const Done& done) const {
    const size_t start = span_index * span_tokens;
    Span span{layout_, scale_, cap_, static_cast<ptrdiff_t>(reach_)};
    std::array<SpanQuery, most_tile_rows> tile{};
    std::array<size_t, most_tile_rows> numbers{};
    size_t size = 0;
    const auto flush = [&] {
      kernels_.attend(span, tile.data(), size);
      for (size_t place = 0; place < size; ++place) done(numbers[place], *tile[place].result);
      size = 0;
    };
    for (size_t row = bundle.rows.first; row < bundle.rows.end; ++row) {
      const size_t begin = std::max(view_.key_begin(row), start);
      const size_t end = std::min(view_.key_end(row), start + span_tokens);
      if (begin >= end) continue;
      const size_t end_page = divide_up(std::min(view_.key_end(row), start + span_tokens + 1), page_tokens);
      for (size_t page = begin / page_tokens; page < end_page; ++page) {
        const std::byte*& head = span.pages[page - start / page_tokens];
        if (head == nullptr) head = view_.block(row, page) + bundle.key_head * layout_.bytes;
      }
      // Fetching from an address that is not mapped would walk the page tables for every line.
      if (const std::byte*& next = span.pages[span_tokens / page_tokens]; next == nullptr)
        next = span.pages[end_page - 1 - start / page_tokens];
      for (size_t member = 0; member < group_; ++member) {
        numbers[size] = (row - bundle.rows.first) * group_ + member;
        const size_t head = bundle.key_head * group_ + member;
        tile[size] = {queries_[row] + head * layout_.key_size,
                      begin - start,
                      end - start,
                      destination(numbers[size], size),
                      distance_bias_.from(head * (2 * reach_ + 1) + reach_),
                      static_cast<ptrdiff_t>(start) - view_.place(row).index};
        if (++size == kernels_.tile_rows) flush();
      }
    }
    if (size > 0) flush();
  }

  void write(const Bundle& bundle, size_t query, const PartialAttention& merged) const {
    results_.write(bundle.rows.first + query / group_, bundle.key_head * group_ + query % group_, merged);
  }

  const AttentionKernels& kernels_;
  HeadLayout layout_;
  float scale_;
  float cap_;
  Vector sinks_;
  Vector distance_bias_;
  size_t reach_;
  size_t key_heads_;
  size_t group_;  // query heads for each key head
  size_t bundle_rows_;
  size_t most_spread_rows_;
  size_t most_spans_;
  StreamView view_;
  Runs runs_;
  RowsOf<> queries_;
  AttentionResults results_;
  Partials merged_;  // by worker and query
  Partials latest_;  // by worker and place in the tile
  Partials spread_;  // by bundle, span and query
};

}  // namespace

std::unique_ptr<Step> make_step(const Attention& op, const StepContext& context) {
  if (op.chosen) return make_sparse_step(op, context);
  return std::make_unique<AttentionStep>(op, context);
}

}  // namespace puna::cpu
