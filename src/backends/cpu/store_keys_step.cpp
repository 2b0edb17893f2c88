#include "backends/cpu/head_layout.h"
#include "backends/cpu/step.h"

namespace puna::cpu {
namespace {

/// A task is one key head of one page, because the keys of a page's tokens share their cache lines.
class StoreKeysStep final : public Step {
 public:
  StoreKeysStep(const StoreKeys& op, const StepContext& context)
      : op_(op),
        kernels_(context.kernels),
        layout_(head_layout(context.kernels, op.stream.shape)),
        view_(op.stream, context.bindings),
        runs_(context),
        queries_(op.queries, context),
        keys_(op.keys, context),
        values_(op.values, context),
        angles_(op.angles, context),
        output_(op.output, context),
        query_norm_(op.query_norm),
        key_norm_(op.key_norm),
        rotated_key_(context.scratch.take<float>(layout_.key_size, context.threads)) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    const std::span<const Run> runs = runs_.find(worker, view_, counts.tokens, page_tokens);
    worker.share(op_.stream.shape.key_heads * runs.size(), [&](size_t task) {
      const Run& run = runs[task % runs.size()];
      for (size_t row = run.first; row < run.end; ++row) store(row, task / runs.size(), rotated_key_[worker.index()]);
    });
  }

 private:
  void store(size_t row, size_t key_head, float* key) const {
    const size_t group_width = queries_.width() / op_.stream.shape.key_heads;
    for (size_t first = key_head * group_width; first < (key_head + 1) * group_width; first += layout_.key_size) {
      normalize_and_rotate(row, queries_[row] + first, query_norm_, output_[row] + first);
    }
    if (!op_.keys || !view_.place(row).writes_key()) return;
    normalize_and_rotate(row, keys_[row] + key_head * layout_.key_size, key_norm_, key);
    const auto index = static_cast<size_t>(view_.place(row).index);
    kernels_.attention.store(layout_, key, values_[row] + key_head * layout_.value_size,
                             view_.block(row, index / page_tokens) + key_head * layout_.bytes, index % page_tokens);
  }

  void normalize_and_rotate(size_t row, const float* head, const Vector& norm, float* result) const {
    if (norm.from(0) != nullptr) {
      kernels_.rows.normalize({NormKind::root_mean_square, op_.epsilon, norm.from(0)}, head, result, layout_.key_size);
    } else {
      std::copy_n(head, layout_.key_size, result);
    }
    kernels_.rows.rotate(op_.pairs, angles_[row], angles_.width() / 2, result);
  }

  StoreKeys op_;
  const Kernels& kernels_;
  HeadLayout layout_;
  StreamView view_;
  Runs runs_;
  RowsOf<> queries_;
  RowsOf<> keys_;
  RowsOf<> values_;
  RowsOf<> angles_;
  RowsOf<> output_;
  Vector query_norm_;
  Vector key_norm_;
  Scratch::Part<float> rotated_key_;  // by worker
};

}  // namespace

std::unique_ptr<Step> make_step(const StoreKeys& op, const StepContext& context) {
  return std::make_unique<StoreKeysStep>(op, context);
}

}  // namespace puna::cpu
