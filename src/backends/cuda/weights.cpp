#include "backends/cuda/weights.h"

namespace puna::cuda {

Matrix describe_matrix(const Tensor& tensor) {
  const PanelMatrix matrix(tensor, panel_rows);
  const TensorType& type = *tensor.type;
  const int float_format = &type == &types::f32 ? f32_format : &type == &types::f16 ? f16_format : bf16_format;
  return {.panel_bytes = type.is_float() ? type.bytes(round_up(tensor.columns(), slice_columns)) * panel_rows
                                         : matrix.format().bytes(),
          .rows = static_cast<int>(matrix.rows()),
          .panel_count = static_cast<int>(matrix.panels()),
          .columns = static_cast<int>(tensor.columns()),
          .format =
              type.is_float() ? float_format : first_integer_format + static_cast<int>(matrix.format().layout_index())};
}

size_t matrix_bytes(const Tensor& tensor) {
  const PanelMatrix matrix(tensor, panel_rows);
  return matrix.experts() * matrix.panels() * describe_matrix(tensor).panel_bytes;
}

FetchArguments describe_fetch(const Tensor& tensor, const LentMatrix& lent, size_t first_expert, std::byte* target) {
  const Matrix matrix = describe_matrix(tensor);
  const PanelMatrix source(tensor, lent.panel_rows);
  const PanelFormat::Lines lines = source.format().lines();
  return {.source = lent.address + first_expert * source.panels() * source.format().bytes(),
          .source_rows = static_cast<int>(lent.panel_rows),
          .source_panels = static_cast<int>(source.panels()),
          .row_bytes = static_cast<int>(source.format().bytes() / lent.panel_rows),
          .head_bytes = static_cast<int>(lines.head_bytes),
          .block_bytes = static_cast<int>(lines.block_bytes),
          .head_element_bytes = static_cast<int>(lines.head_element_bytes),
          .element_bytes = static_cast<int>(lines.element_bytes),
          .target = target,
          .panel_bytes = matrix.panel_bytes,
          .panel_count = matrix.panel_count};
}

LaunchShape fetch_shape(const FetchArguments& arguments, size_t experts) {
  return {.x = experts * static_cast<size_t>(arguments.panel_count), .threads = 256};
}

Weights::Weights()
    : GpuWeights({panel_rows, [](const Tensor& tensor) -> size_t { return describe_matrix(tensor).panel_bytes; }}) {}

Matrix Weights::matrix(const Weight& weight) const {
  Matrix matrix = describe_matrix(*weight);
  matrix.panels = panels(weight);
  matrix.codebook = codebook(*weight->type);
  matrix.multipliers = weight->multipliers.empty() ? nullptr : constants(weight->multipliers);
  return matrix;
}

}  // namespace puna::cuda
