#pragma once

#include <string>

#include "formats/tensor.h"

namespace puna {

/// Random weights of a supported type, centred on zero, with a standard deviation near 1 / sqrt(row length).
/// They depend only on the name, and are made as they are read.
Tensor random_tensor(std::string name, const TensorType& type, Shape shape);

}  // namespace puna
