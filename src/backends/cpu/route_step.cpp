#include <array>
#include <cmath>
#include <ranges>

#include "backends/cpu/step.h"

namespace puna::cpu {
namespace {

/// Fills `best` with the candidates of the highest merit, in order. Unlike the library's sorts, it is safe with NaN.
template <typename Candidates>
void choose_best(const float* merits, Candidates&& candidates, std::span<int32_t> best) {
  size_t found = 0;
  for (const int32_t candidate : std::forward<Candidates>(candidates)) {
    size_t rank = std::min(found++, best.size());
    for (; rank > 0 && merits[candidate] > merits[best[rank - 1]]; --rank) {
      if (rank < best.size()) best[rank] = best[rank - 1];
    }
    if (rank < best.size()) best[rank] = candidate;
  }
}

auto count_from(size_t first, size_t count) {
  return std::views::iota(static_cast<int32_t>(first), static_cast<int32_t>(first + count));
}

class RouteStep final : public Step {
 public:
  RouteStep(const Route& op, const StepContext& context)
      : op_(op),
        kernels_(context.kernels.rows),
        logits_(op.logits, context),
        given_(op.given, context),
        choices_(op.choices, context),
        shares_(op.shares, context),
        bias_(op.bias),
        floats_(context.scratch.take<float>(2 * op.logits.width + op.groups, context.threads)),
        indexes_(context.scratch.take<int32_t>(op.logits.width + op.groups, context.threads)) {}

  void run(Worker& worker, const RowCounts& counts) const override {
    worker.share(counts[op_.logits.rows], [&](size_t row) { route(row, worker.index()); });
  }

 private:
  void route(size_t row, size_t worker) const {
    const size_t experts = logits_.width();
    const bool is_softmax = op_.scores == RouteScores::softmax;
    float* scores = floats_[worker];
    const float* merits = is_softmax ? logits_[row] : scores;
    if (op_.scores == RouteScores::sigmoid) kernels_.activate(Activation::sigmoid, 1, logits_[row], scores, experts);
    if (op_.scores == RouteScores::root_of_softplus)
      std::transform(logits_[row], logits_[row] + experts, scores, [](float x) { return std::sqrt(softplus(x)); });
    if (op_.bias) {
      kernels_.combine(Arithmetic::add, scores, bias_.from(0), scores + experts, experts);
      merits = scores + experts;
    }
    const std::span choices(choices_[row], op_.count);
    if (op_.given) {
      std::ranges::transform(std::span(given_[row], op_.count), choices.begin(), [&](float expert) {
        return expert >= 0 && expert < static_cast<float>(experts) ? static_cast<int32_t>(expert) : 0;
      });
    } else if (op_.groups == 1) {
      choose_best(merits, count_from(0, experts), choices);
    } else {
      choose_best(merits, experts_of_best_groups(merits, worker), choices);
    }

    const auto weigh = [&](int32_t expert) {
      return is_softmax ? std::exp(merits[expert] - merits[choices[0]]) : scores[expert];
    };
    float total = is_softmax || op_.normalize ? 1e-20F : 1;
    if (op_.normalize) {
      for (const int32_t expert : choices) total += weigh(expert);
    } else if (is_softmax) {
      for (const int32_t expert : count_from(0, experts)) total += weigh(expert);
    }
    std::ranges::transform(choices, shares_[row], [&](int32_t expert) { return weigh(expert) / total * op_.scale; });
  }

  std::span<const int32_t> experts_of_best_groups(const float* merits, size_t worker) const {
    const size_t size = logits_.width() / op_.groups;
    float* group_merits = floats_[worker] + 2 * logits_.width();
    for (size_t group = 0; group < op_.groups; ++group) {
      std::array<int32_t, 2> best{};
      choose_best(merits, count_from(group * size, size), best);
      group_merits[group] = merits[best[0]] + (op_.scores != RouteScores::softmax ? merits[best[1]] : 0);
    }
    const std::span groups(indexes_[worker], op_.used_groups);
    choose_best(group_merits, count_from(0, op_.groups), groups);
    std::ranges::sort(groups);
    int32_t* const first = indexes_[worker] + op_.groups;
    int32_t* end = first;
    for (const size_t group : groups) end = std::ranges::copy(count_from(group * size, size), end).out;
    return {first, end};
  }

  Route op_;
  const RowKernels& kernels_;
  RowsOf<> logits_;
  RowsOf<> given_;
  RowsOf<int32_t> choices_;
  RowsOf<> shares_;
  Vector bias_;
  Scratch::Part<float> floats_;     // by worker: the scores, those with their bias, and the groups' merits
  Scratch::Part<int32_t> indexes_;  // by worker: the best groups, and their experts
};

}  // namespace

std::unique_ptr<Step> make_step(const Route& op, const StepContext& context) {
  return std::make_unique<RouteStep>(op, context);
}

}  // namespace puna::cpu
