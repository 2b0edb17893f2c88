#pragma once

#include <map>
#include <span>
#include <vector>

#include "backends/cpu/packing.h"
#include "base/thread_pool.h"
#include "program/ops.h"

namespace puna::cpu {

/// A weight as panels. Each expert of a stack starts on a panel of its own.
class Matrix {
 public:
  Matrix(const Kernels& kernels, const Tensor& tensor);

  const PanelFormat& format() const { return format_; }
  /// Both are of one expert.
  size_t rows() const { return rows_; }
  size_t panels() const { return divide_up(rows_, format_.rows()); }
  size_t bytes() const { return round_up(experts_ * panels() * format_.bytes(), cache_line); }

  const std::byte* panel(size_t index, size_t expert = 0) const {
    return data_ + (expert * panels() + index) * format_.bytes();
  }
  void read_row(size_t row, float* values) const {
    format_.read_row(panel(row / format_.rows()), row % format_.rows(), values);
  }

 private:
  friend class Weights;

  PanelFormat format_;
  size_t rows_;
  size_t experts_;
  std::byte* data_ = nullptr;
};

/// The packed matrices of a device, one for each distinct weight.
class Weights {
 public:
  explicit Weights(const Kernels& kernels) : kernels_(kernels) {}

  /// What `load` would add.
  size_t missing_bytes(std::span<const Op> ops) const;
  /// Packs the matrices side by side in the order of their use, and releases their files' pages as it goes.
  void load(std::span<const Op> ops, ThreadPool& pool);
  /// Null for a weight that no op multiplies by.
  const Matrix* find(const Weight& weight) const;

 private:
  std::vector<Weight> missing(std::span<const Op> ops) const;

  const Kernels& kernels_;
  std::map<Weight, Matrix> matrices_;
  std::vector<Pages> memory_;
};

}  // namespace puna::cpu
