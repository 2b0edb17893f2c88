// Chooses experts. One warp takes a row. Ranks are in a total order, so even a row of NaN chooses experts that exist.
#include "backends/cuda/kernels/common.h"

namespace puna::cuda {
namespace {

constexpr uint32_t none = ~0U;

class Router {
 public:
  PUNA_DEVICE explicit Router(const RouteArguments& arguments)
      : arguments_(arguments),
        logits_(arguments.logits + times(block_x(), arguments.experts)),
        is_softmax_(arguments.scores == RouteScores::softmax),
        group_size_(arguments.experts / arguments.groups) {}

  PUNA_DEVICE void route() const {
    const uint32_t groups = arguments_.groups == 1 ? 1 : best_groups();
    const size_t first = times(block_x(), arguments_.count);
    uint32_t last_rank = 0;
    int last = 0;
    float highest = 0;
    float total = 1e-20F;
    for (int choice = 0; choice < arguments_.count; ++choice) {
      uint32_t best_rank = 0;
      uint32_t best = none;
      for (int expert = lane_index(); expert < arguments_.experts; expert += warp_lanes) {
        const uint32_t rank = rank_of(merit(expert));
        const bool is_left = choice == 0 || rank < last_rank || (rank == last_rank && expert > last);
        if (is_left && rank > best_rank && (groups >> expert / group_size_ & 1) != 0) {
          best_rank = rank;
          best = expert;
        }
      }
      last_rank = warp_most(best_rank);
      last = static_cast<int>(warp_least(best_rank == last_rank ? best : none));
      if (arguments_.given != nullptr) {
        const float given = arguments_.given[first + choice];
        last = given >= 0 && given < static_cast<float>(arguments_.experts) ? static_cast<int>(given) : 0;
      }
      if (choice == 0) highest = logits_[last];
      total += weigh(last, highest);
      if (lane_index() == choice % warp_lanes) arguments_.choices[first + choice] = last;
    }
    if (!arguments_.normalizes) {
      total = 0;
      for (int expert = lane_index(); expert < arguments_.experts; expert += warp_lanes)
        total += weigh(expert, highest);
      total = is_softmax_ ? warp_sum(total) : 1;
    }
    for (int choice = lane_index(); choice < arguments_.count; choice += warp_lanes)
      arguments_.shares[first + choice] = weigh(arguments_.choices[first + choice], highest) / total * arguments_.scale;
  }

 private:
  PUNA_DEVICE float weigh(int expert, float highest) const {
    if (is_softmax_) return expf(logits_[expert] - highest);
    return arguments_.scores == RouteScores::sigmoid ? activate(Activation::sigmoid, logits_[expert])
                                                     : sqrtf(softplus(logits_[expert]));
  }
  PUNA_DEVICE float merit(int expert) const {
    return is_softmax_ ? logits_[expert] : weigh(expert, 0) + or_zero(arguments_.bias, expert);
  }

  /// A bit for each. A lane judges one group.
  PUNA_DEVICE uint32_t best_groups() const {
    const bool has_group = lane_index() < arguments_.groups;
    float best = float_of(negative_infinity);
    float second = best;
    for (int member = 0; has_group && member < group_size_; ++member) {
      const float own = merit(lane_index() * group_size_ + member);
      second = fmaxf(second, fminf(best, own));
      best = fmaxf(best, own);
    }
    uint32_t rank = has_group ? rank_of(is_softmax_ ? best : best + second) : 0;
    uint32_t chosen = 0;
    for (int count = 0; count < arguments_.used_groups; ++count) {
      const uint32_t winner = warp_least(rank == warp_most(rank) ? lane_index() : none);
      chosen |= 1U << winner;
      if (static_cast<int>(winner) == lane_index()) rank = 0;
    }
    return chosen;
  }

  const RouteArguments& arguments_;
  const float* logits_;
  bool is_softmax_;
  int group_size_;
};

}  // namespace

PUNA_KERNEL(route, RouteArguments, warp_lanes, 1) {
  take_turn();
  Router(arguments).route();
}

}  // namespace puna::cuda
