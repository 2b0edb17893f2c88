#include <numeric>

#include "backends/cpu/product.h"

namespace puna::cpu {
namespace {

/// Each pair of a row and one of its choices gets a slot. Slots are sorted by expert, so that an expert's weights are
/// read once for all its rows.
class ExpertsStep final : public Step {
 public:
  ExpertsStep(const Experts& op, const StepContext& context)
      : kernels_(context.kernels.rows),
        rows_(op.input.rows),
        first_expert_(op.first_expert),
        experts_(op.up->shape[0]),
        hidden_width_(op.down->columns()),
        most_slots_(context.capacity(op.input) * op.choices.width),
        values_(op.input, context),
        choices_(op.choices, context),
        shares_(op.shares, context),
        residual_(op.residual, context),
        output_(op.output, context),
        hidden_(op.hidden, context),
        input_(std::array{op.up, op.gate ? op.gate : op.up}, context.capacity(op.input), context),
        hidden_input_(std::array{op.down}, most_slots_, context),
        up_({.weight = op.up,
             .gate = op.gate,
             .bias = op.up_bias,
             .gate_bias = op.gate_bias,
             .activation = op.activation},
            input_, context),
        down_({.weight = op.down, .bias = op.down_bias}, hidden_input_, context),
        products_(context.scratch.take<float>(most_slots_ * std::max(hidden_width_, op.output.width))),
        slots_(context.scratch.take<int32_t>(most_slots_)),
        sources_(context.scratch.take<int32_t>(most_slots_)),
        first_slots_(context.scratch.take<size_t>(experts_ + 1)),
        used_(context.scratch.take<size_t>(experts_ + 1)) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    const size_t rows = counts[rows_];
    if (rows == 0) return;
    worker.share(rows + 1, [&](size_t row) { row < rows ? input_.prepare(row, values_[row]) : sort(rows); });
    multiply(worker, up_, sources_.data());
    worker.share(rows * choices_.width(), [&](size_t pair) { prepare_hidden(pair); });
    multiply(worker, down_, nullptr);
    worker.share(rows, [&](size_t row) { sum(row); });
  }

 private:
  static constexpr int32_t no_slot = -1;

  /// The number of experts, for a choice that is not among them.
  size_t held(int32_t choice) const { return std::min(static_cast<size_t>(choice) - first_expert_, experts_); }

  void sort(size_t rows) const {
    const std::span choices(choices_[0], rows * choices_.width());
    const std::span first_slots(first_slots_.data(), experts_ + 1);
    std::ranges::fill(first_slots, 0);
    for (const int32_t choice : choices) ++first_slots[held(choice)];
    size_t& used_count = used_.data()[experts_] = 0;
    for (size_t expert = 0; expert < experts_; ++expert) {
      if (first_slots[expert] > 0) used_.data()[used_count++] = expert;
    }
    // Each expert's range is filled from its end, which leaves the number of its first slot.
    std::partial_sum(first_slots.begin(), first_slots.end(), first_slots.begin());
    for (size_t pair = choices.size(); pair-- > 0;) {
      const size_t expert = held(choices[pair]);
      const size_t slot = --first_slots[expert];
      slots_.data()[pair] = expert < experts_ ? static_cast<int32_t>(slot) : no_slot;
      sources_.data()[slot] = static_cast<int32_t>(pair / choices_.width());
    }
  }

  void multiply(Worker& worker, const Product& product, const int32_t* sources) const {
    const size_t panels = product.panels();
    worker.share(used_.data()[experts_] * panels, [&](size_t task) {
      const size_t expert = used_.data()[task / panels];
      product.multiply({.worker = worker.index(),
                        .is_last = worker.ends_run() || (task + 1) % panels == 0,
                        .panel = task % panels,
                        .expert = expert,
                        .first = first_slots_.data()[expert],
                        .end = first_slots_.data()[expert + 1],
                        .sources = sources,
                        .output = products_.data()});
    });
  }

  void prepare_hidden(size_t pair) const {
    if (slots_.data()[pair] == no_slot) return;
    const auto slot = static_cast<size_t>(slots_.data()[pair]);
    const float* values = products_.data() + slot * hidden_width_;
    hidden_input_.prepare(slot, values);
    if (hidden_[0] != nullptr) std::copy_n(values, hidden_width_, hidden_[0] + pair * hidden_width_);
  }

  void sum(size_t row) const {
    const size_t width = output_.width();
    std::fill_n(output_[row], width, 0.0F);
    for (size_t choice = 0; choice < choices_.width(); ++choice) {
      const int32_t slot = slots_.data()[row * choices_.width() + choice];
      if (slot == no_slot) continue;
      kernels_.add_scaled(products_.data() + static_cast<size_t>(slot) * width, shares_[row][choice], output_[row],
                          width);
    }
    if (residual_[row] != nullptr) kernels_.combine(Arithmetic::add, residual_[row], output_[row], output_[row], width);
  }

  const RowKernels& kernels_;
  Rows rows_;
  size_t first_expert_;
  size_t experts_;
  size_t hidden_width_;
  size_t most_slots_;
  RowsOf<> values_;
  RowsOf<int32_t> choices_;
  RowsOf<> shares_;
  RowsOf<> residual_;
  RowsOf<> output_;
  RowsOf<> hidden_;
  PreparedInput input_;         // by row
  PreparedInput hidden_input_;  // by slot
  Product up_;
  Product down_;
  Scratch::Part<float> products_;      // by slot: first the hidden values, then the experts' outputs
  Scratch::Part<int32_t> slots_;       // by row and choice
  Scratch::Part<int32_t> sources_;     // the row of each slot
  Scratch::Part<size_t> first_slots_;  // by expert
  Scratch::Part<size_t> used_;         // the experts that have a slot, and at the end their number
};

}  // namespace

std::unique_ptr<Step> make_step(const Experts& op, const StepContext& context) {
  return std::make_unique<ExpertsStep>(op, context);
}

}  // namespace puna::cpu
