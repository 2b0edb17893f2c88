#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "backends/cuda/gpu.h"

/// nccl.h has the same name for what a communicator points to.
struct ncclComm;

namespace puna::cuda {

/// A communicator for each of some cards, from NVIDIA's library, which is opened at run time and is not needed to
/// build. For one thread at a time.
class Nccl {
 public:
  struct Part {
    const std::byte* input = nullptr;
    std::byte* output = nullptr;
    size_t floats = 0;
  };

  /// Fails with the reason when the library is missing, or refuses these cards.
  explicit Nccl(std::span<Gpu* const> gpus);
  ~Nccl();
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;

  /// Adds the sum to each card's queue.
  void sum(std::span<const Part> parts);
  /// Ends the sums that are under way. No other may follow.
  void abort();

 private:
  struct Functions;

  void check(int result) const;

  std::unique_ptr<const Functions> functions_;
  std::vector<Gpu*> gpus_;
  std::vector<ncclComm*> communicators_;
};

}  // namespace puna::cuda
