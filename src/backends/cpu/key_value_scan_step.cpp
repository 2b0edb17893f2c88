#include "backends/cpu/step.h"

namespace puna::cpu {
namespace {

/// A task is one head of one sequence, whose state then stays in the first cache.
class KeyValueScanStep final : public Step {
 public:
  KeyValueScanStep(const KeyValueScan& op, const StepContext& context)
      : kernels_(context.kernels),
        heads_(op.heads),
        size_(op.output.width / op.heads),
        view_(op.stream, context.bindings),
        runs_(context),
        queries_(op.queries, context),
        keys_(op.keys, context),
        values_(op.values, context),
        steps_(op.steps, context),
        erased_(op.erased, context),
        rates_(op.rates, context),
        output_(op.output, context),
        factors_(context.scratch.take<float>(3 * size_, context.threads)) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    const std::span<const Run> runs = runs_.find(worker, view_, counts.tokens);
    worker.share(runs.size() * heads_,
                 [&](size_t task) { scan(runs[task / heads_], task % heads_ * size_, factors_[worker.index()]); });
  }

 private:
  void scan(const Run& run, size_t column, float* kept) const {
    const RowKernels& rows = kernels_.rows;
    float* erased = erased_.width() > 0 ? kept + size_ : nullptr;
    float* removed = kept + 2 * size_;
    float* state = reinterpret_cast<float*>(view_.block(run.first)) + column * size_;
    if (view_.place(run.first).index == 0) std::fill_n(state, size_ * size_, 0.0F);
    for (size_t row = run.first; row < run.end; ++row) {
      rows.activate(Activation::none, -1, steps_[row] + column, kept, size_);
      rows.activate(Activation::exponential, 1, kept, kept, size_);
      if (erased != nullptr) {
        const float length = std::max(std::sqrt(rows.sum_squares(erased_[row] + column, size_)), least_erased_length);
        rows.activate(Activation::none, 1 / length, erased_[row] + column, erased, size_);
        rows.combine(Arithmetic::multiply, erased, rates_[row] + column, removed, size_);
      }
      kernels_.recurrent.scan_keys(
          {queries_[row] + column, keys_[row] + column, values_[row] + column, kept, erased, removed, size_}, state,
          output_[row] + column);
    }
  }

  const Kernels& kernels_;
  size_t heads_;
  size_t size_;
  StreamView view_;
  Runs runs_;
  RowsOf<> queries_;
  RowsOf<> keys_;
  RowsOf<> values_;
  RowsOf<> steps_;
  RowsOf<> erased_;
  RowsOf<> rates_;
  RowsOf<> output_;
  Scratch::Part<float> factors_;  // by worker: the three of a KeyValueStep that are computed here
};

}  // namespace

std::unique_ptr<Step> make_step(const KeyValueScan& op, const StepContext& context) {
  return std::make_unique<KeyValueScanStep>(op, context);
}

}  // namespace puna::cpu
