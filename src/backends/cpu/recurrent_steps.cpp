// The ops that carry a fixed state along a sequence. Threads split sequences and columns, never tokens.
#include <cmath>

#include "backends/cpu/step.h"

namespace puna::cpu {
namespace {

/// Of a weight with a row for each column of a value.
std::vector<float> transposed(const Weight& weight, size_t width) {
  const std::vector<float> by_column = weight->to_floats();
  const size_t size = by_column.size() / width;
  std::vector<float> values(by_column.size());
  for (size_t index = 0; index < values.size(); ++index) values[index % size * width + index / size] = by_column[index];
  return values;
}

class ConvolutionStep final : public Step {
 public:
  ConvolutionStep(const CausalConvolution& op, const StepContext& context)
      : kernels_(context.kernels.rows),
        activation_(op.activation),
        taps_(op.weight->columns()),
        view_(op.stream, context.bindings),
        runs_(context),
        input_(op.input, context),
        output_(op.output, context),
        weights_(transposed(op.weight, op.input.width)),
        bias_(op.bias ? op.bias->to_floats() : std::vector<float>(op.input.width)) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    const std::span<const Run> runs = runs_.find(worker, view_, counts.tokens);
    const size_t strips = divide_up(input_.width(), strip_columns);
    worker.share(runs.size() * strips,
                 [&](size_t task) { convolve(runs[task / strips], task % strips * strip_columns); });
  }

 private:
  static constexpr size_t strip_columns = 256;

  void convolve(const Run& run, size_t column) const {
    const size_t width = input_.width();
    const size_t count = std::min(strip_columns, width - column);
    const size_t kept = taps_ - 1;
    float* state = reinterpret_cast<float*>(view_.block(run.first)) + column;
    if (view_.place(run.first).index == 0) {
      for (size_t tap = 0; tap < kept; ++tap) std::fill_n(state + tap * width, count, 0.0F);
    }
    // The kept rows, followed by the run's own.
    const auto history = [&](size_t index) {
      return index < kept ? state + index * width : input_[run.first + index - kept] + column;
    };
    for (size_t row = run.first; row < run.end; ++row) {
      float* output = output_[row] + column;
      std::copy_n(&bias_[column], count, output);
      for (size_t tap = 0; tap < taps_; ++tap) {
        kernels_.add_products(&weights_[tap * width + column], history(row - run.first + tap), output, count);
      }
      kernels_.activate(activation_, 1, output, output, count);
    }
    for (size_t tap = 0; tap < kept; ++tap) std::copy_n(history(run.end - run.first + tap), count, state + tap * width);
  }

  const RowKernels& kernels_;
  Activation activation_;
  size_t taps_;
  StreamView view_;
  Runs runs_;
  RowsOf<> input_;
  RowsOf<> output_;
  std::vector<float> weights_;  // [taps, width]
  std::vector<float> bias_;
};

/// A task is a head, or where each cell has its own decay, a strip of columns.
class SelectiveScanStep final : public Step {
 public:
  SelectiveScanStep(const SelectiveScan& op, const StepContext& context)
      : kernels_(context.kernels.recurrent),
        is_by_cell_(op.decay->elements() != op.steps.width),
        groups_(op.groups),
        state_size_(op.state_size),
        least_step_(op.least_step),
        view_(op.stream, context.bindings),
        runs_(context),
        input_(op.input, context),
        steps_(op.steps, context),
        output_(op.output, context),
        step_bias_(op.step_bias),
        decay_(transposed(op.decay, op.steps.width)),
        skip_(op.skip) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    const std::span<const Run> runs = runs_.find(worker, view_, counts.tokens);
    const size_t parts = is_by_cell_ ? divide_up(output_.width(), strip_columns) : steps_.width();
    worker.share(runs.size() * parts, [&](size_t task) {
      is_by_cell_ ? scan_strip(runs[task / parts], task % parts * strip_columns)
                  : scan_head(runs[task / parts], task % parts);
    });
  }

 private:
  static constexpr size_t strip_columns = 64;

  void scan_head(const Run& run, size_t head) const {
    const size_t head_size = output_.width() / steps_.width();
    const size_t group = head / (steps_.width() / groups_);
    float* state = reinterpret_cast<float*>(view_.block(run.first)) + head * head_size * state_size_;
    if (view_.place(run.first).index == 0) std::fill_n(state, head_size * state_size_, 0.0F);
    for (size_t row = run.first; row < run.end; ++row) {
      const float step = std::max(softplus(steps_[row][head] + step_bias_[head]), least_step_);
      const float* b = input_[row] + output_.width() + group * state_size_;
      kernels_.scan({.x = input_[row] + head * head_size,
                     .b = b,
                     .c = b + groups_ * state_size_,
                     .step = step,
                     .decay = std::exp(step * decay_[head]),
                     .skip = skip_[head],
                     .head_size = head_size,
                     .state_size = state_size_},
                    state, output_[row] + head * head_size);
    }
  }

  void scan_strip(const Run& run, size_t column) const {
    const size_t width = output_.width();
    const size_t count = std::min(strip_columns, width - column);
    float* state = reinterpret_cast<float*>(view_.block(run.first)) + column;
    for (size_t cell = 0; view_.place(run.first).index == 0 && cell < state_size_; ++cell)
      std::fill_n(state + cell * width, count, 0.0F);
    kernels_.scan_cells({.x = input_[run.first] + column,
                         .b = input_[run.first] + width,
                         .stride = input_.width(),
                         .steps = steps_[run.first] + column,
                         .step_bias = step_bias_.from(column),
                         .decay = &decay_[column],
                         .skip = skip_.from(column),
                         .least_step = least_step_,
                         .tokens = run.end - run.first,
                         .columns = count,
                         .width = width,
                         .state_size = state_size_,
                         .state = state,
                         .output = output_[run.first] + column});
  }

  const RecurrentKernels& kernels_;
  bool is_by_cell_;
  size_t groups_;
  size_t state_size_;
  float least_step_;
  StreamView view_;
  Runs runs_;
  RowsOf<> input_;
  RowsOf<> steps_;
  RowsOf<> output_;
  Vector step_bias_;
  std::vector<float> decay_;
  Vector skip_;
};

class DeltaRuleStep final : public Step {
 public:
  DeltaRuleStep(const DeltaRule& op, const StepContext& context)
      : op_(op),
        kernels_(context.kernels),
        view_(op.stream, context.bindings),
        runs_(context),
        input_(op.input, context),
        steps_(op.steps, context),
        rates_(op.rates, context),
        output_(op.output, context),
        step_bias_(op.step_bias),
        decay_(op.decay),
        factors_(context.scratch.take<DeltaFactors>(context.capacity(op.input), context.threads)),
        kept_cells_(context.scratch.take<float>(is_by_cell() ? context.capacity(op.input) * 2 * op.key_size : 0,
                                                context.threads)) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    const std::span<const Run> runs = runs_.find(worker, view_, counts.tokens);
    const size_t heads = rates_.width();
    worker.share(runs.size() * heads, [&](size_t task) { follow(runs[task / heads], task % heads, worker.index()); });
  }

 private:
  bool is_by_cell() const { return op_.steps.width != op_.rates.width; }

  void follow(const Run& run, size_t head, size_t worker) const {
    DeltaFactors* factors = factors_[worker];
    float* kept_cells = is_by_cell() ? kept_cells_[worker] : nullptr;
    const size_t heads = rates_.width();
    const size_t size = op_.key_size;
    const size_t value_size = output_.width() / heads;
    const size_t query = (op_.is_tiled ? head % op_.key_heads : head / (heads / op_.key_heads)) * size;
    const size_t key = query + op_.key_heads * size;
    const auto unit = [&](const float* values) {
      return 1 / std::sqrt(kernels_.rows.sum_squares(values, size) + delta_epsilon);
    };
    for (size_t row = run.first; row < run.end; ++row) {
      if (is_by_cell()) {
        kernels_.recurrent.keep_cells(steps_[row] + head * size, step_bias_.from(head * size), decay_[head],
                                      input_[row] + key, size, kept_cells + (row - run.first) * 2 * size);
      }
      factors[row - run.first] = {
          .kept = is_by_cell() ? 1 : std::exp(softplus(steps_[row][head] + step_bias_[head]) * decay_[head]),
          .rate = rates_[row][head],
          .query_scale = unit(input_[row] + query) / std::sqrt(static_cast<float>(size)),
          .key_scale = unit(input_[row] + key)};
    }
    float* state = reinterpret_cast<float*>(view_.block(run.first)) + head * size * value_size;
    if (view_.place(run.first).index == 0) std::fill_n(state, size * value_size, 0.0F);
    kernels_.recurrent.delta({.queries = input_[run.first] + query,
                              .keys = input_[run.first] + key,
                              .values = input_[run.first] + 2 * op_.key_heads * size + head * value_size,
                              .stride = input_.width(),
                              .factors = factors,
                              .kept_cells = kept_cells,
                              .tokens = run.end - run.first,
                              .key_size = size,
                              .value_size = value_size,
                              .state = state,
                              .output = output_[run.first] + head * value_size,
                              .output_stride = output_.width()});
  }

  DeltaRule op_;
  const Kernels& kernels_;
  StreamView view_;
  Runs runs_;
  RowsOf<> input_;
  RowsOf<> steps_;
  RowsOf<> rates_;
  RowsOf<> output_;
  Vector step_bias_;
  Vector decay_;
  Scratch::Part<DeltaFactors> factors_;  // by worker and token, as is the next
  Scratch::Part<float> kept_cells_;
};

}  // namespace

std::unique_ptr<Step> make_step(const DeltaRule& op, const StepContext& context) {
  return std::make_unique<DeltaRuleStep>(op, context);
}

std::unique_ptr<Step> make_step(const CausalConvolution& op, const StepContext& context) {
  return std::make_unique<ConvolutionStep>(op, context);
}

std::unique_ptr<Step> make_step(const SelectiveScan& op, const StepContext& context) {
  return std::make_unique<SelectiveScanStep>(op, context);
}

}  // namespace puna::cpu
