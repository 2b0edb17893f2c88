#pragma once

#include <cstddef>
#include <span>

#include "backends/cpu/kernels.h"
#include "quant/tensor_type.h"

namespace puna::cpu {

/// Moves the rows of one tensor type into panels (panel_layout.h) and back, without loss.
class PanelFormat {
 public:
  PanelFormat(const Kernels& kernels, const TensorType& type, size_t columns);

  const MatrixKernel& kernel() const { return *kernel_; }
  const uint32_t* codebook() const { return type_->codebook; }
  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  size_t bytes() const { return bytes_; }

  /// From up to `rows()` stored rows. The panel starts as zeros.
  void pack(std::span<const std::byte> stored, std::byte* panel) const;
  /// For one panel. It is 0 if the kernel never widens.
  size_t widened_bytes() const { return columns_ / type_->block_size * kernel_->widening.block_bytes * rows_; }
  void read_row(const std::byte* panel, size_t row, float* values) const;

 private:
  const TensorType* type_;
  const MatrixKernel* kernel_ = nullptr;
  size_t rows_;
  size_t columns_;
  size_t bytes_ = 0;
  size_t layout_index_ = 0;  // in layouts::all
};

}  // namespace puna::cpu
