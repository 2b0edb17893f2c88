#pragma once

#include <cstddef>
#include <span>

#include "quant/tensor_type.h"

namespace puna {

/// Moves the rows of one tensor type into panels (layout.h) and back, without loss.
class PanelFormat {
 public:
  PanelFormat(const TensorType& type, size_t rows, size_t columns);

  const TensorType& type() const { return *type_; }
  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  size_t bytes() const { return bytes_; }
  /// In `layouts::all`, for a quantized type.
  size_t layout_index() const { return layout_index_; }

  /// A block is made of lines that have one element for each row: first those of its scales, then the others.
  struct Lines {
    size_t head_bytes;  // for each row, as is the next
    size_t block_bytes;
    size_t head_element_bytes;
    size_t element_bytes;
  };
  Lines lines() const;

  /// From up to `rows()` stored rows. The panel starts as zeros.
  void pack(std::span<const std::byte> stored, std::byte* panel) const;
  void read_row(const std::byte* panel, size_t row, float* values) const;

 private:
  const TensorType* type_;
  size_t rows_;
  size_t columns_;
  size_t bytes_ = 0;
  size_t layout_index_ = 0;
};

}  // namespace puna
