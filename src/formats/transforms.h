#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "formats/tensor.h"

/// Lazy transforms. Each returns at once, keeps its source's name, and does its work as rows are read. Releasing
/// rows of a result releases the source behind them. A source that does not fit fails, naming the tensor.
namespace puna {

/// The same elements under another shape. The new rows must be whole blocks.
Tensor reshape(const Tensor& source, Shape shape);

/// `count` entries of the outermost dimension, from `first`: rows of a matrix, matrices of a stack, or elements
/// of a vector. Any type, and no copy.
Tensor slice_rows(const Tensor& source, size_t first, size_t count);

/// Parts of one type and shape, under a new outermost dimension and the first part's name.
Tensor stack(std::vector<Tensor> parts);

/// Two matrices of one type and shape, with each row of the first followed by that of the second.
Tensor side_by_side(const Tensor& left, const Tensor& right);

/// A matrix of a float type with its two dimensions exchanged. Quick when read 32 rows or more at a time.
/// Every read visits the whole source, so transpose a stored tensor first and convert its values afterwards.
Tensor transpose(const Tensor& source);

/// Entry i of the outermost dimension is the source's entry `source_row(i)`, so a matrix has its rows reordered and a
/// vector its elements. Any type. The function is kept.
Tensor select_rows(const Tensor& source, size_t count, std::function<size_t(size_t)> source_row);

/// The runs of `width` columns of a matrix that start at `firsts`, side by side. All are whole blocks of its type.
Tensor select_columns(const Tensor& source, std::vector<size_t> firsts, size_t width);

/// As `slice_rows`, from each of the equal groups of rows.
Tensor slice_groups(const Tensor& source, size_t groups, size_t first, size_t count);

/// `slice_rows` and `transpose`, of each matrix of a stack.
Tensor slice_each(const Tensor& stacked, size_t first, size_t count);
Tensor transpose_each(const Tensor& stacked);

/// F32 values, each the function of the source's. Several threads may call the function at once.
Tensor map_values(const Tensor& source, std::function<float(float)> function);

/// The same, times a factor for each entry of the outermost dimension.
Tensor scale_rows(const Tensor& source, std::function<float(size_t)> factor);

/// F32 values, which the function changes a row at a time, given its number.
Tensor change_rows(const Tensor& source, std::function<void(size_t row, std::span<float> values)> function);

/// The values of any supported type, rounded to a float type.
Tensor cast(const Tensor& source, const TensorType& type);

}  // namespace puna
