#include <numeric>

#include "backends/cpu/product.h"

namespace puna::cpu {
namespace {

/// Products of one input. A task is one panel times one block of rows.
class LinearStep final : public Step {
 public:
  LinearStep(const Value& input, std::span<const Weight> weights, const StepContext& context)
      : rows_(input.rows), values_(input, context), input_(weights, context.capacity(input), context) {}

  void add(const ProductOptions& options, const Value& residual, const Value& output, const StepContext& context) {
    targets_.push_back({Product(options, input_, context), context.bindings.at(residual), context.bindings.at(output)});
    panels_ += targets_.back().product.panels();
    is_resident_ = is_resident_ && targets_.back().product.is_resident();
  }

  void run(Worker& worker, const RowCounts& counts) const override {
    const size_t rows = counts[rows_];
    if (rows == 0) return;
    worker.share(rows, [&](size_t row) { input_.prepare(row, values_[row]); });
    const size_t blocks = is_resident_ ? input_.count_blocks(rows) : 1;
    worker.share(blocks * panels_, [&](size_t task) {
      const size_t block = task / panels_;
      size_t panel = task % panels_;
      const Target* target = targets_.data();
      for (; panel >= target->product.panels(); ++target) panel -= target->product.panels();
      target->product.multiply({.worker = worker.index(),
                                .is_last = worker.ends_run(),
                                .panel = panel,
                                .first = rows * block / blocks,
                                .end = rows * (block + 1) / blocks,
                                .residual = target->residual,
                                .output = target->output});
    });
  }

 private:
  struct Target {
    Product product;
    const float* residual;
    float* output;
  };

  Rows rows_;
  RowsOf<> values_;
  PreparedInput input_;
  std::vector<Target> targets_;
  size_t panels_ = 0;
  bool is_resident_ = true;
};

/// The heads are the experts of a stack, and each has its own rows of prepared input.
class HeadLinearStep final : public Step {
 public:
  HeadLinearStep(const HeadLinear& op, const StepContext& context)
      : rows_(op.input.rows),
        shape_(op.weight->shape),
        values_(op.input, context),
        output_(op.output, context),
        input_(std::array{op.weight}, context.capacity(op.input) * shape_[0], context),
        product_({.weight = op.weight}, input_, context),
        sources_(context.capacity(op.input) * shape_[0]) {
    std::iota(sources_.begin(), sources_.end(), 0);
  }

  void run(Worker& worker, const RowCounts& counts) const override {
    const size_t rows = counts[rows_];
    if (rows == 0) return;
    worker.share(shape_[0], [&](size_t head) {
      for (size_t row = 0; row < rows; ++row) input_.prepare(head * rows + row, values_[row] + head * shape_[2]);
    });
    const size_t panels = product_.panels();
    worker.share(shape_[0] * panels, [&](size_t task) {
      const size_t head = task / panels;
      product_.multiply({.worker = worker.index(),
                         .is_last = worker.ends_run(),
                         .panel = task % panels,
                         .expert = head,
                         .end = rows,
                         .sources = &sources_[head * rows],
                         .output = output_[0] + head * shape_[1],
                         .spacing = shape_[0]});
    });
  }

 private:
  Rows rows_;
  Shape shape_;
  RowsOf<> values_;
  RowsOf<> output_;
  PreparedInput input_;
  Product product_;
  std::vector<int32_t> sources_;
};

}  // namespace

std::unique_ptr<Step> make_step(const HeadLinear& op, const StepContext& context) {
  return std::make_unique<HeadLinearStep>(op, context);
}

std::unique_ptr<Step> make_step(const Linear& op, const StepContext& context) {
  std::vector<Weight> weights;
  weights.reserve(op.projections.size());
  for (const Projection& projection : op.projections) weights.push_back(projection.weight);
  auto step = std::make_unique<LinearStep>(op.input, weights, context);
  for (const Projection& projection : op.projections) {
    step->add({.weight = projection.weight, .bias = projection.bias, .activation = projection.activation},
              projection.residual, projection.output, context);
  }
  return step;
}

std::unique_ptr<Step> make_step(const GatedLinear& op, const StepContext& context) {
  auto step = std::make_unique<LinearStep>(op.input, std::array{op.gate, op.up}, context);
  step->add({.weight = op.up, .gate = op.gate, .activation = op.activation}, {}, op.output, context);
  return step;
}

}  // namespace puna::cpu
