#pragma once

#include <map>
#include <vector>

#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels/arguments.h"
#include "backends/panels/matrix.h"
#include "program/device.h"

namespace puna::cuda {

/// What the driver aligns its own allocations to.
inline constexpr size_t memory_alignment = 256;

/// How a weight lies on the card, without the addresses.
Matrix describe_matrix(const Tensor& tensor);
size_t matrix_bytes(const Tensor& tensor);

/// All that ops read on a card and that never changes, with one copy of each.
class Weights {
 public:
  /// What `load` would add.
  size_t missing_bytes(std::span<const Op> ops, const Bindings& bindings) const;
  /// `memory` has that size. The files' pages are released as it goes.
  void load(std::span<const Op> ops, const Bindings& bindings, const Gpu& gpu, Memory memory);

  /// Each of these has null for an address that is not loaded.
  Matrix matrix(const Weight& weight) const;
  const float* vector(const Weight& weight) const;
  const float* constants(const std::vector<float>& values) const;

 private:
  /// Each with its address, once it has one.
  struct Holdings {
    std::map<Weight, std::byte*> matrices;
    std::map<Weight, std::byte*> vectors;
    std::map<const TensorType*, std::byte*> codebooks;
    std::map<std::vector<float>, std::byte*> constants;
  };

  Holdings missing(std::span<const Op> ops, const Bindings& bindings) const;

  Holdings held_;
  std::vector<Memory> memory_;
};

}  // namespace puna::cuda
