#pragma once

#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels/arguments.h"
#include "backends/gpu_weights.h"

namespace puna::cuda {

/// What the driver aligns its own allocations to.
inline constexpr size_t memory_alignment = 256;

/// How a weight lies on the card, without the addresses.
Matrix describe_matrix(const Tensor& tensor);
size_t matrix_bytes(const Tensor& tensor);
/// The launch that brings some experts of a lent matrix to the card.
FetchArguments describe_fetch(const Tensor& tensor, const LentMatrix& lent, size_t first_expert, std::byte* target);
LaunchShape fetch_shape(const FetchArguments& arguments, size_t experts);

class Weights : public GpuWeights {
 public:
  Weights();

  /// With null for an address that is not loaded.
  Matrix matrix(const Weight& weight) const;
};

}  // namespace puna::cuda
