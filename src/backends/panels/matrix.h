#pragma once

#include "backends/panels/format.h"
#include "base/pages.h"
#include "formats/tensor.h"

namespace puna {

/// How a weight is cut into panels. Each expert of a stack starts on a panel of its own.
class PanelMatrix {
 public:
  PanelMatrix(const Tensor& tensor, size_t panel_rows);

  const PanelFormat& format() const { return format_; }
  /// Both are of one expert.
  size_t rows() const { return rows_; }
  size_t panels() const { return divide_up(rows_, format_.rows()); }
  size_t experts() const { return experts_; }
  float multiplier(size_t expert) const { return tensor_->multiplier(expert); }

  /// How many panels one task should load. Releasing pages interrupts every thread, so it must not happen for each.
  size_t piece_panels() const { return divide_up(size_t{4} << 20, format_.bytes()); }
  /// Packs a range of panels, counted across the experts, into zeroed memory where they lie `stride` bytes apart.
  void pack(size_t first, size_t end, std::byte* target, size_t stride) const;
  /// The same, and lets the pages of the file go.
  void load(size_t first, size_t end, std::byte* target, size_t stride) const;

 private:
  size_t first_row(size_t panel) const { return panel / panels() * rows_ + panel % panels() * format_.rows(); }

  const Tensor* tensor_;
  PanelFormat format_;
  size_t rows_;
  size_t experts_;
};

}  // namespace puna
