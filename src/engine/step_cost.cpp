#include "engine/step_cost.h"

#include <algorithm>

namespace puna {

void StepCost::add(size_t rows, Seconds time) {
  constexpr double remembered_steps = 200;
  weight_ = std::min(weight_ + 1, remembered_steps);
  const double more_rows = static_cast<double>(rows) - rows_;
  // Another program may have held up one step for long.
  const double more_time = weight_ == 1 ? time.count() : std::min(time.count(), 3 * of_step(rows)) - time_;
  rows_ += more_rows / weight_;
  time_ += more_time / weight_;
  variance_ = (1 - 1 / weight_) * (variance_ + more_rows * more_rows / weight_);
  covariance_ = (1 - 1 / weight_) * (covariance_ + more_rows * more_time / weight_);
}

double StepCost::of_row() const {
  // Until steps of several sizes have been seen, a row costs what it does on a small CPU.
  constexpr double usual_share = 0.2;
  const double usual = time_ * usual_share / (1 + usual_share * (rows_ - 1));
  const double doubt = 8 / weight_;
  return std::clamp((covariance_ + doubt * usual) / (variance_ + doubt), usual / 20, time_ / rows_);
}

double StepCost::of_step(size_t rows) const {
  return std::max(time_ + of_row() * (static_cast<double>(rows) - rows_), time_ / rows_);
}

}  // namespace puna
