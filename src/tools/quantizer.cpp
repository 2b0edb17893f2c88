#include "tools/quantizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/machine.h"
#include "base/progress.h"
#include "quant/encode.h"
#include "tools/convert.h"

namespace puna {
namespace {

/// A transposed tensor is slow to read in fewer.
constexpr size_t task_rows = 32;

/// The importance of each row's columns.
class RowImportance {
 public:
  RowImportance(const Tensor& tensor, const Importance& importance)
      : columns_(tensor.columns()), shares_(importance.of_columns(tensor)) {
    if (shares_.empty()) shares_.assign(columns_, 1);
    matrix_rows_ = std::max<size_t>(tensor.elements() / shares_.size(), 1);
  }

  const float* operator[](size_t row) const { return &shares_[row / matrix_rows_ * columns_ % shares_.size()]; }

 private:
  size_t columns_;
  size_t matrix_rows_;
  std::vector<float> shares_;
};

/// Without any multipliers, which stay beside a tensor of any type.
std::vector<float> read_values(const Tensor& tensor, size_t first, size_t count) {
  std::vector<std::byte> scratch;
  std::vector<float> values(count * tensor.columns());
  tensor.type->decode(tensor.read_rows(first, count, scratch).data(), values);
  return values;
}

class Quantized final : public TensorData {
 public:
  Quantized(const Tensor& source, const TensorType& type, const Importance& importance, Quantizer& quantizer)
      : source_(source),
        type_(type),
        row_bytes_(type.bytes(source.columns())),
        importance_(source, importance),
        quantizer_(quantizer) {}

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& scratch) const override {
    scratch.resize(size);
    const size_t first = offset / row_bytes_;
    const size_t columns = source_.columns();
    quantizer_.share(divide_up(size / row_bytes_, task_rows), [&](size_t task) {
      const size_t top = task * task_rows;
      const std::vector<float> values = read_values(source_, first + top, std::min(task_rows, size / row_bytes_ - top));
      for (size_t row = 0; row < values.size() / columns; ++row)
        encode(type_, std::span(values).subspan(row * columns, columns), importance_[first + top + row],
               &scratch[(top + row) * row_bytes_]);
    });
    return scratch;
  }

  void release(size_t offset, size_t size) const override {
    source_.release_rows(offset / row_bytes_, size / row_bytes_);
  }

 private:
  Tensor source_;
  const TensorType& type_;
  size_t row_bytes_;
  RowImportance importance_;
  Quantizer& quantizer_;
};

/// The squared error of each input that a matrix of this type is multiplied by, in the unit of the importance. A CPU
/// rounds inputs to 8 bits in the type's blocks, so one large column coarsens its neighbours.
std::vector<double> input_errors(std::span<const float> importance, const TensorType& type) {
  std::vector<double> errors;
  if (type.is_float()) return std::vector<double>(importance.size());
  for (size_t first = 0; first < importance.size(); first += type.block_size) {
    const std::span<const float> block = importance.subspan(first, type.block_size);
    const double mean = std::reduce(block.begin(), block.end(), 0.0) / static_cast<double>(block.size());
    // The largest of N normal values has a square near 2 ln N times theirs.
    const double peak = std::max<double>(std::ranges::max(block), 2 * std::log(block.size()) * mean);
    errors.insert(errors.end(), block.size(), peak / (127 * 127 * 12));
  }
  return errors;
}

void check_rows(const Tensor& tensor, size_t first, size_t count) {
  // A bias of infinity holds a gate open or shut.
  const float limit = takes_any_type(tensor) ? largest_encodable : std::numeric_limits<float>::infinity();
  const std::vector<float> values = read_values(tensor, first, count);
  tensor.release_rows(first, count);
  const auto bad = std::ranges::find_if_not(values, [limit](float value) { return std::abs(value) <= limit; });
  if (bad == values.end()) return;
  fail("tensor {} holds {} in row {}; {}", tensor.name, *bad,
       first + static_cast<size_t>(bad - values.begin()) / tensor.columns(),
       std::isfinite(*bad) ? "that is too large to quantize" : "the model is damaged");
}

}  // namespace

Quantizer::Quantizer(size_t threads) : pool_(threads == 0 ? usable_cores() : threads) {}

Tensor Quantizer::quantize(const Tensor& source, const TensorType& type, const Importance& importance) {
  Tensor result = source;
  result.type = &type;
  if (source.type == &type) return result;
  result.data = type.is_float() ? cast_without_overflow(source, type).data
                                : std::make_shared<Quantized>(source, type, importance, *this);
  return result;
}

void Quantizer::check_weights(const Checkpoint& checkpoint) {
  size_t bytes = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) bytes += tensor.bytes();
  Progress progress("checking the weights", bytes);
  for (const auto& entry : checkpoint.tensors) {
    const Tensor& tensor = entry.second;
    if (!tensor.type->is_supported()) continue;
    share(divide_up(tensor.rows(), task_rows), [&](size_t task) {
      check_rows(tensor, task * task_rows, std::min(task_rows, tensor.rows() - task * task_rows));
    });
    progress.advance(tensor.bytes());
  }
}

std::vector<double> rounding_errors(const Tensor& tensor, std::span<const TensorType* const> types,
                                    const Importance& importance) {
  constexpr size_t sampled_weights = 32768;
  const size_t rows = std::min(tensor.rows(), std::max<size_t>(sampled_weights / tensor.columns(), 16));
  const RowImportance shares(tensor, importance);
  const bool is_multiplied = importance.entries.contains(tensor.name);
  std::vector<double> errors(types.size());
  double energy = std::numeric_limits<double>::min();
  std::vector<float> rounded(tensor.columns());
  std::vector<std::byte> stored(types::f32.bytes(tensor.columns()));
  for (size_t sample = 0; sample < rows; ++sample) {
    // A prime step, so that the sample does not fall on one place in each head.
    const size_t row = sample * 1000003 % tensor.rows();
    const std::vector<float> values = read_values(tensor, row, 1);
    const float* share = shares[row];
    for (size_t column = 0; column < values.size(); ++column) energy += share[column] * std::pow(values[column], 2);
    for (size_t index = 0; index < types.size(); ++index) {
      encode(*types[index], values, share, stored.data());
      types[index]->decode(stored.data(), rounded);
      const std::vector<double> noise = input_errors({share, values.size()}, *types[index]);
      for (size_t column = 0; column < values.size(); ++column) {
        errors[index] += share[column] * std::pow(values[column] - rounded[column], 2);
        if (is_multiplied) errors[index] += noise[column] * std::pow(values[column], 2);
      }
    }
  }
  tensor.release_rows(0, tensor.rows());
  for (double& error : errors) error /= energy;
  return errors;
}

}  // namespace puna
