#pragma once

#include <cstddef>

#include "base/units.h"

namespace puna {

/// The time of a step as a line over its rows, fitted to the latest steps.
class StepCost {
 public:
  void add(size_t rows, Seconds time);

  bool is_known() const { return weight_ > 0; }
  /// In seconds.
  double of_row() const;
  double of_step(size_t rows) const;

 private:
  // Means, in which older steps count for less.
  double weight_ = 0;
  double rows_ = 0;
  double time_ = 0;
  double variance_ = 0;  // of the rows
  double covariance_ = 0;
};

}  // namespace puna
