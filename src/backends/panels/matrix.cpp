#include "backends/panels/matrix.h"

namespace puna {

PanelMatrix::PanelMatrix(const Tensor& tensor, size_t panel_rows)
    : tensor_(&tensor),
      format_(*tensor.type, panel_rows, tensor.columns()),
      rows_(tensor.shape[tensor.shape.size() - 2]),
      experts_(tensor.rows() / rows_) {}

void PanelMatrix::pack(size_t first, size_t end, std::byte* target, size_t stride) const {
  std::vector<std::byte> scratch;
  std::span<const std::byte> stored = tensor_->read_rows(first_row(first), first_row(end) - first_row(first), scratch);
  for (size_t panel = first; panel < end; ++panel, target += stride) {
    const size_t bytes = (first_row(panel + 1) - first_row(panel)) * tensor_->row_bytes();
    format_.pack(stored.first(bytes), target);
    stored = stored.subspan(bytes);
  }
}

void PanelMatrix::load(size_t first, size_t end, std::byte* target, size_t stride) const {
  pack(first, end, target, stride);
  tensor_->release_rows(first_row(first), first_row(end) - first_row(first));
}

}  // namespace puna
