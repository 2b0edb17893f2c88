#include "backends/cpu/step.h"

namespace puna::cpu {
namespace {

/// A task is a strip of columns of one sequence. The state has all the means, and then the logarithms of their weights.
class SummarizeStep final : public Step {
 public:
  SummarizeStep(const Summarize& op, const StepContext& context)
      : kernels_(context.kernels.recurrent),
        group_tokens_(op.bias->rows()),
        view_(op.stream, context.bindings),
        runs_(context),
        values_(op.values, context),
        scores_(op.scores, context),
        output_(op.output, context),
        bias_(op.bias) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    const std::span<const Run> runs = runs_.find(worker, view_, counts.tokens);
    const size_t strips = divide_up(output_.width(), strip_columns);
    worker.share(runs.size() * strips,
                 [&](size_t task) { summarize(runs[task / strips], task % strips * strip_columns); });
  }

 private:
  static constexpr size_t strip_columns = 64;

  void summarize(const Run& run, size_t column) const {
    const size_t width = values_.width();
    const size_t own = width - output_.width() + column;
    const size_t count = std::min(strip_columns, output_.width() - column);
    auto* means = reinterpret_cast<float*>(view_.block(run.first));
    float* log_weights = means + width;
    const auto forget = [&] {
      std::fill_n(means + column, count, 0.0F);
      std::fill_n(log_weights + column, count, -INFINITY);
    };
    if (view_.place(run.first).index == 0) forget();
    for (size_t row = run.first; row < run.end; ++row) {
      const size_t place = static_cast<size_t>(view_.place(row).index) % group_tokens_;
      if (place == 0) {
        for (float* state : {means, log_weights}) {
          if (own != column) std::copy_n(state + column, count, state + own);
        }
        forget();
      }
      for (size_t first = column; first <= own; first += output_.width()) {
        kernels_.summarize(values_[row] + first, scores_[row] + first, bias_.from(place * width + first), count,
                           means + first, log_weights + first);
      }
      std::copy_n(means + own, count, output_[row] + column);
    }
  }

  const RecurrentKernels& kernels_;
  size_t group_tokens_;
  StreamView view_;
  Runs runs_;
  RowsOf<> values_;
  RowsOf<> scores_;
  RowsOf<> output_;
  Vector bias_;
};

}  // namespace

std::unique_ptr<Step> make_step(const Summarize& op, const StepContext& context) {
  return std::make_unique<SummarizeStep>(op, context);
}

}  // namespace puna::cpu
