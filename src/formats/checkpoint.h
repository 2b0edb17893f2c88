#pragma once

#include <map>
#include <string>

#include "formats/metadata.h"
#include "formats/tensor.h"

namespace puna {

/// A model's settings and weights, whatever files they came from. Its tensors keep those files open.
struct Checkpoint {
  Metadata metadata;
  std::map<std::string, Tensor, std::less<>> tensors;  // by Tensor::name
};

}  // namespace puna
