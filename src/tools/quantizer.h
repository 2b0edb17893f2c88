#pragma once

#include <memory>
#include <mutex>

#include "base/thread_pool.h"
#include "formats/checkpoint.h"
#include "tools/importance.h"

namespace puna {

/// The threads that round weights. It outlives the tensors that it gives.
class Quantizer {
 public:
  /// 0 for one on each core.
  explicit Quantizer(size_t threads);

  /// Lazy, as a transform is.
  Tensor quantize(const Tensor& source, const TensorType& type, const Importance& importance);

  /// Reads every weight, and fails on one that is NaN, or in a matrix too large for a block's scale.
  void check_weights(const Checkpoint& checkpoint);

  template <typename Task>
  void share(size_t count, const Task& task) {
    const std::lock_guard lock(mutex_);
    pool_.share(count, task);
  }

 private:
  std::mutex mutex_;
  ThreadPool pool_;
};

/// For each type, the mean of importance * error^2 over a sample of the tensor's rows, as a share of the mean of
/// importance * weight^2. It includes the rounding of the inputs.
std::vector<double> rounding_errors(const Tensor& tensor, std::span<const TensorType* const> types,
                                    const Importance& importance);

}  // namespace puna
