// Choosing keys, and attending to those alone. Each row has its own, so the work goes a few rows at a time, span by
// span.
#include <array>
#include <bit>

#include "backends/cpu/head_layout.h"
#include "backends/cpu/partials.h"

namespace puna::cpu {
namespace {

constexpr size_t span_pages = span_tokens / page_tokens;

/// In the order of the merits, and then of the keys from the last to the first.
uint64_t rank_of(float merit, size_t key) {
  const auto bits = std::bit_cast<uint32_t>(std::isnan(merit) ? INFINITY : merit + 0.0F);
  return uint64_t{bits >> 31 != 0 ? ~bits : bits | 0x80000000U} << 32 | static_cast<uint32_t>(~key);
}

class ChooseKeysStep final : public Step {
 public:
  ChooseKeysStep(const ChooseKeys& op, const StepContext& context)
      : kernels_(context.kernels.attention),
        layout_(head_layout(context.kernels, op.stream.shape)),
        count_(op.count),
        together_(context.threads),
        view_(op.stream, context.bindings),
        queries_(op.queries, context),
        weights_(op.weights, context),
        output_(op.output, context),
        ranks_(context.scratch.take<uint64_t>(op.output.width * page_tokens, together_)) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    for (size_t first = 0; first < counts.tokens; first += together_) {
      const size_t rows = std::min(together_, counts.tokens - first);
      size_t spans = 0;
      for (size_t row = first; row < first + rows; ++row) {
        if (view_.key_end(row) > count_) spans = std::max(spans, divide_up(view_.key_end(row), span_tokens));
      }
      if (spans > 0)
        worker.share(rows * spans, [&](size_t task) { rank(first + task / spans, task % spans * span_tokens); });
      worker.share(rows, [&](size_t index) { choose(first + index); });
    }
  }

 private:
  void rank(size_t row, size_t start) const {
    if (view_.key_end(row) <= std::max(start, count_)) return;
    const size_t keys = std::min(span_tokens, view_.key_end(row) - start);
    Span span{layout_};
    for (size_t page = 0; page < divide_up(keys, page_tokens); ++page)
      span.pages[page] = view_.block(row, start / page_tokens + page);
    std::array<float, span_tokens> merits{};
    for (size_t head = 0; head < weights_.width(); head += kernels_.tile_rows) {
      kernels_.add_merits(span, keys, queries_[row] + head * layout_.key_size, weights_[row] + head,
                          std::min(kernels_.tile_rows, weights_.width() - head), merits.data());
    }
    for (size_t key = 0; key < keys; ++key) ranks_[row % together_][start + key] = rank_of(merits[key], start + key);
  }

  void choose(size_t row) const {
    const size_t keys = view_.key_end(row);
    const std::span ranks(ranks_[row % together_], keys);
    if (keys > count_) std::ranges::nth_element(ranks, ranks.begin() + static_cast<ptrdiff_t>(count_), std::greater());
    std::fill_n(output_[row], divide_up(keys, page_tokens), 0);
    for (size_t index = 0; index < std::min(keys, count_); ++index) {
      const size_t key = keys > count_ ? static_cast<uint32_t>(~ranks[index]) : index;
      output_[row][key / page_tokens] |= 1U << key % page_tokens;
    }
  }

  const AttentionKernels& kernels_;
  HeadLayout layout_;
  size_t count_;
  size_t together_;
  StreamView view_;
  RowsOf<> queries_;
  RowsOf<> weights_;
  RowsOf<uint32_t> output_;
  Scratch::Part<uint64_t> ranks_;  // for each of the rows that go together
};

/// Copies the chosen keys into pages of its own, which costs little beside the work of all the heads on them.
class SparseAttentionStep final : public Step {
 public:
  SparseAttentionStep(const Attention& op, const StepContext& context)
      : kernels_(context.kernels.attention),
        settings_{head_layout(context.kernels, op.stream.shape), op.scale, op.cap},
        heads_(op.queries.width / op.stream.shape.key_size),
        most_chosen_(op.most_chosen),
        spans_(divide_up(op.most_chosen, span_tokens)),
        together_(context.threads),
        view_(op.stream, context.bindings),
        queries_(op.queries, context),
        chosen_(op.chosen, context),
        results_(op, context),
        sinks_(op.sinks),
        pages_(context.scratch.take<std::byte>(span_pages * settings_.layout.bytes, context.threads)),
        parts_(together_ * spans_ * heads_, settings_.layout.padded_value_size, context.scratch),
        merged_(context.threads, settings_.layout.padded_value_size, context.scratch) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    for (size_t first = 0; first < counts.tokens; first += together_) {
      const size_t rows = std::min(together_, counts.tokens - first);
      worker.share(rows * spans_,
                   [&](size_t task) { attend(first + task % rows, task / rows, pages_[worker.index()]); });
      worker.share(rows * heads_, [&](size_t task) { merge(first + task / heads_, task % heads_, worker.index()); });
    }
  }

 private:
  size_t count_chosen(size_t row) const { return std::min(view_.key_end(row), most_chosen_); }
  size_t part_of(size_t row, size_t span, size_t head) const {
    return (row % together_ * spans_ + span) * heads_ + head;
  }

  /// The chosen keys from number `first` on.
  void gather(size_t row, size_t first, size_t count, std::byte* pages) const {
    const HeadLayout& layout = settings_.layout;
    // The rest of the last page must hold finite values.
    std::fill_n(pages + (count - 1) / page_tokens * layout.bytes, layout.bytes, std::byte{});
    for (size_t page = 0, number = 0; number < first + count; ++page) {
      for (uint32_t bits = chosen_[row][page]; bits != 0 && number < first + count; bits &= bits - 1, ++number) {
        if (number < first) continue;
        kernels_.copy(layout, view_.block(row, page), static_cast<size_t>(std::countr_zero(bits)),
                      pages + (number - first) / page_tokens * layout.bytes, number % page_tokens);
      }
    }
  }

  void attend(size_t row, size_t span_index, std::byte* pages) const {
    const size_t first = span_index * span_tokens;
    if (first >= count_chosen(row)) return;
    const size_t keys = std::min(span_tokens, count_chosen(row) - first);
    const bool has_all = count_chosen(row) == view_.key_end(row);
    if (!has_all) gather(row, first, keys, pages);
    Span span = settings_;
    for (size_t page = 0; page < divide_up(keys, page_tokens); ++page)
      span.pages[page] = has_all ? view_.block(row, first / page_tokens + page) : pages + page * span.layout.bytes;
    span.pages[span_pages] = span.pages[0];
    for (size_t head = 0; head < heads_; head += kernels_.tile_rows) {
      std::array<SpanQuery, most_tile_rows> tile{};
      const size_t size = std::min(kernels_.tile_rows, heads_ - head);
      for (size_t place = 0; place < size; ++place) {
        tile[place] = {queries_[row] + (head + place) * span.layout.key_size, 0, keys,
                       &parts_.for_writing(part_of(row, span_index, head + place))};
      }
      kernels_.attend(span, tile.data(), size);
    }
  }

  void merge(size_t row, size_t head, size_t worker) const {
    const HeadLayout& layout = settings_.layout;
    PartialAttention& merged = merged_.reset(worker, sinks_.from(head));
    for (size_t span = 0; span * span_tokens < count_chosen(row); ++span)
      kernels_.merge(parts_[part_of(row, span, head)], merged, layout.padded_value_size);
    results_.write(row, head, merged);
  }

  const AttentionKernels& kernels_;
  Span settings_;
  size_t heads_;
  size_t most_chosen_;
  size_t spans_;
  size_t together_;
  StreamView view_;
  RowsOf<> queries_;
  RowsOf<uint32_t> chosen_;
  AttentionResults results_;
  Vector sinks_;
  Scratch::Part<std::byte> pages_;  // by worker
  Partials parts_;
  Partials merged_;  // by worker
};

}  // namespace

std::unique_ptr<Step> make_step(const ChooseKeys& op, const StepContext& context) {
  return std::make_unique<ChooseKeysStep>(op, context);
}

std::unique_ptr<Step> make_sparse_step(const Attention& op, const StepContext& context) {
  return std::make_unique<SparseAttentionStep>(op, context);
}

}  // namespace puna::cpu
