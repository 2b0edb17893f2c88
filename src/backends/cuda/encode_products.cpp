#include <bit>
#include <optional>

#include "backends/cuda/encoder.h"

namespace puna::cuda {
namespace {

/// What a multiprocessor holds at once of each kernel.
constexpr size_t matvec_warps = 16;
constexpr size_t matmul_blocks = 2;

/// For the rows of experts: each row of a product is one choice.
struct Choices {
  Chosen chosen{};
  size_t per_input = 1;
  /// If they are sorted by expert.
  std::optional<GroupArguments> groups;
};

/// Multiplies one input by any number of matrices.
class Multiplier {
 public:
  Multiplier(Encoder& encoder, const float* input, size_t rows, size_t columns, std::optional<Choices> choices = {})
      : encoder_(encoder),
        input_(input),
        choices_(choices),
        rows_(choices ? rows * choices->per_input : rows),
        chunks_(divide_up(columns, chunk_columns)),
        is_small_(choices ? !choices->groups : rows <= MatvecArguments::most_rows) {
    if (is_small_) return;
    narrowed_ = {input, to_int(columns), encoder.take<std::byte>(rows * chunks_ * chunk_bytes),
                 encoder.take<float>(rows)};
    encoder.launch(narrowed_,
                   {.x = rows, .threads = std::min<size_t>(chunks_, 8) * warp_lanes, .shared_bytes = gather_bytes});
  }

  /// It may be launched only with the next, so `flush` follows the last.
  void add(const Weight& weight, const Ending& ending, bool is_plain) {
    const Matrix matrix = fetch(weight);
    if (is_small_) return add_target({matrix, ending});
    if (is_plain && count_splits(matrix) == 1) {
      encoder_.take_parts(0);
      return multiply(matrix, ending.output);
    }
    finish(matrix, sums_of(matrix), nullptr, ending);
  }

  void flush() {
    if (targets_ == 0) return;
    size_t panels = 0;
    for (const Target& target : std::span(waiting_.targets, targets_))
      panels += static_cast<size_t>(target.matrix.panel_count);
    const size_t sides = waiting_.gate.rows > 0 ? 2 : 1;
    const size_t slots = choices_ ? rows_ : 1;
    // As many warps to a panel as leave all panels on the card at once, so that none starts late.
    const size_t fitting = matvec_warps * encoder_.multiprocessors() / (panels * slots);
    const size_t warps =
        std::bit_floor(std::min(std::clamp<size_t>(fitting, 4, MatvecArguments::most_warps), sides * chunks_));
    waiting_.input = input_;
    waiting_.rows = to_int(rows_ / slots);
    waiting_.chosen = chosen();
    waiting_.choices_per_input = choices_ ? to_int(choices_->per_input) : 1;
    encoder_.launch(
        waiting_,
        {.x = panels, .y = slots, .threads = warps * warp_lanes, .shared_bytes = warps * rows_ / slots * chunk_stride},
        waiting_.targets[0].matrix.format);
    waiting_ = {};
    targets_ = 0;
  }

  void add_gated(const Weight& gate_weight, const Weight& up_weight, const Ending& ending) {
    const Matrix gate = fetch(gate_weight);
    const Matrix up = fetch(up_weight);
    if (is_small_ && gate.format == up.format) {
      add_target({up, ending});
      waiting_.gate = gate;
      return flush();
    }
    const float* gates = sums_of(gate);
    finish(up, sums_of(up), gates, ending);
  }

 private:
  Chosen chosen() const { return choices_ ? choices_->chosen : Chosen{}; }

  /// Brings a lent matrix to the card, or those of its experts that are chosen.
  Matrix fetch(const Weight& weight) {
    Matrix matrix = encoder_.matrix(weight);
    const LentMatrix* lent = encoder_.lent(weight);
    if (lent == nullptr) return matrix;
    std::byte* target = encoder_.take<std::byte>(matrix_bytes(*weight));
    matrix.panels = target;
    if (lent->address == nullptr) return matrix;
    FetchArguments arguments = describe_fetch(*weight, *lent, 0, target);
    if (choices_ && choices_->groups) arguments.counts = choices_->groups->counts;
    encoder_.launch(arguments, fetch_shape(arguments, weight->rows() / static_cast<size_t>(matrix.rows)));
    return matrix;
  }

  void add_target(const Target& target) {
    if (targets_ == MatvecArguments::most_targets || target.matrix.format != waiting_.targets[0].matrix.format) flush();
    waiting_.targets[targets_++] = target;
  }

  LaunchShape matmul_shape(const Matrix& matrix) const {
    return {
        .x =
            choices_ ? static_cast<size_t>(choices_->groups->tile_count) : divide_up(rows_, MatmulArguments::tile_rows),
        .y = divide_up(static_cast<size_t>(matrix.panel_count), MatmulArguments::warps * MatmulArguments::warp_panels),
        .threads = MatmulArguments::warps * warp_lanes,
        .shared_bytes = MatmulArguments::shared_bytes};
  }

  size_t sum_count(const Matrix& matrix) const { return rows_ * static_cast<size_t>(matrix.rows); }

  /// Blocks share out the columns when there would be too few to fill the card.
  size_t count_splits(const Matrix& matrix) const {
    if (is_small_) return 1;
    const LaunchShape shape = matmul_shape(matrix);
    const size_t wanted = std::min({matmul_blocks * encoder_.multiprocessors() / (shape.x * shape.y), chunks_ / 2,
                                    Encoder::split_bytes / sizeof(float) / sum_count(matrix)});
    return divide_up(chunks_, divide_up(chunks_, std::max<size_t>(wanted, 1)));
  }

  void multiply(const Matrix& matrix, float* sums) {
    LaunchShape shape = matmul_shape(matrix);
    shape.z = count_splits(matrix);
    encoder_.launch(MatmulArguments{.matrix = matrix,
                                    .halves = narrowed_.halves,
                                    .scales = narrowed_.scales,
                                    .rows = to_int(rows_),
                                    .split_chunks = to_int(divide_up(chunks_, shape.z)),
                                    .sums = sums,
                                    .tiles = choices_ ? choices_->groups->tiles : nullptr,
                                    .order = choices_ ? choices_->groups->order : nullptr,
                                    .choices_per_input = choices_ ? to_int(choices_->per_input) : 1},
                    shape, matrix.format);
  }

  /// In scratch memory, with a copy for each split.
  const float* sums_of(const Matrix& matrix) {
    float* sums = encoder_.take_parts(count_splits(matrix) * sum_count(matrix));
    if (is_small_) {
      add_target({matrix, {.output = sums}});
      flush();
    } else {
      multiply(matrix, sums);
    }
    return sums;
  }

  void finish(const Matrix& matrix, const float* sums, const float* gates, const Ending& ending) {
    encoder_.launch_elements(
        FinishArguments{sums, gates, to_int(count_splits(matrix)), matrix.rows, sum_count(matrix), ending, chosen()});
  }

  Encoder& encoder_;
  const float* input_;
  std::optional<Choices> choices_;
  size_t rows_;  // of a product
  size_t chunks_;
  bool is_small_;
  NarrowArguments narrowed_{};
  MatvecArguments waiting_{};
  size_t targets_ = 0;
};

GroupArguments group_choices(Encoder& encoder, const Chosen& chosen, size_t count) {
  const auto experts = static_cast<size_t>(chosen.experts);
  const size_t tiles = std::min(count, count / MatmulArguments::tile_rows + experts);
  const GroupArguments arguments{.chosen = chosen,
                                 .choice_count = to_int(count),
                                 .tile_count = to_int(tiles),
                                 .order = encoder.take<int32_t>(count),
                                 .tiles = encoder.take<ExpertTile>(tiles),
                                 .counts = encoder.take<int32_t>(experts)};
  encoder.launch(arguments, {.threads = threads_for(count, 1024), .shared_bytes = 2 * experts * sizeof(int32_t)});
  return arguments;
}

}  // namespace

void encode(const Linear& op, Encoder& encoder) {
  if (encoder.rows(op.input) == 0) return;
  Multiplier multiplier(encoder, encoder.at(op.input), encoder.rows(op.input), op.input.width);
  for (const auto& [weight, bias, activation, residual, output] : op.projections) {
    multiplier.add(weight, {encoder.weights.vector(bias), encoder.at(residual), encoder.at(output), activation},
                   !bias && !residual && activation == Activation::none);
  }
  multiplier.flush();
}

void encode(const GatedLinear& op, Encoder& encoder) {
  if (encoder.rows(op.input) == 0) return;
  Multiplier(encoder, encoder.at(op.input), encoder.rows(op.input), op.input.width)
      .add_gated(op.gate, op.up, {.output = encoder.at(op.output), .activation = op.activation});
}

/// Each head of a row is a row of its own, whose choice is the head's matrix.
void encode(const HeadLinear& op, Encoder& encoder) {
  const size_t heads = op.weight->shape[0];
  const size_t count = encoder.rows(op.input) * heads;
  if (count == 0) return;
  auto* numbers = encoder.take<int32_t>(count);
  encoder.launch_elements(CycleArguments{numbers, count, to_int(heads)});
  Choices choices{.chosen = {numbers, 0, to_int(heads)}};
  if (count > heads) choices.groups = group_choices(encoder, choices.chosen, count);
  Multiplier multiplier(encoder, encoder.at(op.input), count, op.weight->columns(), choices);
  multiplier.add(op.weight, {.output = encoder.at(op.output)}, true);
  multiplier.flush();
}

void encode(const Experts& op, Encoder& encoder) {
  const size_t rows = encoder.rows(op.input);
  if (rows == 0) return;
  const size_t experts = op.up->shape[0];
  const size_t hidden_width = op.down->columns();
  const size_t count = rows * op.choices.width;
  Choices choices{.chosen = {encoder.at<int32_t>(op.choices), to_int(op.first_expert), to_int(experts)},
                  .per_input = op.choices.width};
  // While few rows choose the same expert, sorting them saves too little.
  if (count > experts) choices.groups = group_choices(encoder, choices.chosen, count);

  float* hidden = encoder.take<float>(count * hidden_width);
  float* products = encoder.take<float>(count * op.output.width);
  const size_t kept = encoder.scratch_in_use();
  const Ending ending{.bias = encoder.weights.vector(op.up_bias),
                      .output = hidden,
                      .activation = op.activation,
                      .gate_bias = encoder.weights.vector(op.gate_bias)};
  Multiplier up(encoder, encoder.at(op.input), rows, op.input.width, choices);
  op.gate ? up.add_gated(op.gate, op.up, ending) : up.add(op.up, ending, false);
  up.flush();
  encoder.give_back_scratch(kept);
  choices.per_input = 1;
  Multiplier down(encoder, hidden, count, hidden_width, choices);
  down.add(op.down, {.bias = encoder.weights.vector(op.down_bias), .output = products}, !op.down_bias);
  down.flush();
  encoder.launch_elements(MixArguments{products, choices.chosen, encoder.at(op.shares), encoder.at(op.residual),
                                       encoder.at(op.output), to_int(op.choices.width), to_int(op.output.width),
                                       rows * op.output.width});
}

}  // namespace puna::cuda
