#pragma once

#include "tools/quantizer.h"
#include "tools/type_choice.h"

namespace puna {

struct SizeTarget {
  size_t bytes = 0;                      // of the file
  std::vector<const TensorType*> types;  // to choose from; empty for all
};

/// Fails if even the smallest types make a larger file.
void require_reachable(const Checkpoint& checkpoint, const TypeChoices& choices, const SizeTarget& target);

/// Fills in the open choices, so that the file is within the target and the sum of sensitivity * rounding error is
/// least.
void fill_size(const Checkpoint& checkpoint, TypeChoices& choices, const SizeTarget& target,
               const Importance& importance, Quantizer& quantizer);

}  // namespace puna
