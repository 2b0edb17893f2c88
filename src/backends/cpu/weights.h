#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/panels/matrix.h"
#include "base/thread_pool.h"
#include "program/device.h"

namespace puna::cpu {

/// A weight as panels, with its kernel. Each lane computes one output, so no sum ever crosses lanes, and one token
/// takes the same steps as five hundred.
class Matrix : public PanelMatrix {
 public:
  Matrix(const Kernels& kernels, const Tensor& tensor);

  const MatrixKernel& kernel() const { return kernel_; }
  size_t bytes() const { return round_up(experts() * panels() * format().bytes(), cache_line); }
  /// For one panel. It is 0 if the kernel never widens.
  size_t widened_bytes() const {
    return format().columns() / format().type().block_size * kernel_.widening.block_bytes * format().rows();
  }

  /// If not, it stays in its file, and each panel is packed whenever it is used.
  bool is_resident() const { return data_ != nullptr; }
  /// `spare` has room for a panel, and is needed only for a matrix that is not resident.
  const std::byte* panel(size_t index, size_t expert = 0, std::byte* spare = nullptr) const {
    return is_resident() ? data_ + (expert * panels() + index) * format().bytes() : pack_panel(index, expert, spare);
  }
  /// Of a resident matrix.
  void read_row(size_t row, std::span<float> values) const {
    format().read_row(panel(row / format().rows()), row % format().rows(), values.data());
    for (float& value : values) value *= multiplier(0);
  }

 private:
  friend class Weights;

  const std::byte* pack_panel(size_t index, size_t expert, std::byte* panel) const;

  const MatrixKernel& kernel_;
  std::byte* data_ = nullptr;
  std::span<const std::byte> memory_;  // that it shares with those loaded with it
};

/// The packed matrices of a device, one for each distinct weight.
class Weights {
 public:
  /// See CpuOptions::weight_bytes. `readers` are the workers that decode, for whom the weights are placed in memory.
  Weights(const Kernels& kernels, std::optional<size_t> most_bytes, size_t free_bytes, size_t readers);

  /// What `load` would add.
  size_t missing_bytes(std::span<const Op> ops) const;
  /// Packs the matrices side by side in the order of their use, and releases their files' pages as it goes.
  void load(std::span<const Op> ops, ThreadPool& pool);
  /// Null for a weight that no op multiplies by.
  const Matrix* find(const Weight& weight) const;
  std::optional<LentMatrix> lend(const Weight& weight) const;

 private:
  std::vector<Weight> missing(std::span<const Op> ops) const;
  std::set<Weight> choose_resident(const std::vector<Weight>& weights) const;
  void place(std::span<std::byte> memory, std::span<const Op> ops, const std::map<Weight, Matrix>& loaded,
             const MemoryNodes& nodes) const;

  const Kernels& kernels_;
  size_t readers_;
  size_t room_;        // for more weights, if all fit
  size_t tight_room_;  // and if not
  std::map<Weight, Matrix> matrices_;
  std::vector<Pages> memory_;
};

}  // namespace puna::cpu
