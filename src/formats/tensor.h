#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "quant/tensor_type.h"

namespace puna {

/// Outermost dimension first, as in PyTorch. GGUF stores the reverse.
using Shape = std::vector<size_t>;

/// "[4096, 128]"
std::string format_shape(const Shape& shape);

/// Where a tensor's bytes come from: a mapped file, memory, or a lazy transform of other tensors.
/// Several threads may read at once.
class TensorData {
 public:
  virtual ~TensorData() = default;
  /// The bytes of a range of whole rows, either in place or built in `scratch`. They need not be aligned.
  virtual std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& scratch) const = 0;
  /// Says that a range will not be read again soon, so the pages behind it can leave resident memory.
  virtual void release(size_t /*offset*/, size_t /*size*/) const {}
};

struct Tensor;

/// What an adapter adds to a matrix, before the scale that a request gives it: up * down.
struct LowRankUpdate {
  size_t adapter = 0;
  bool is_lookup = false;  // it changes a table's rows as they are looked up, and not a head that is tied to it
  std::shared_ptr<const Tensor> down;  // [rank, columns], or for a lookup [rows, rank]
  std::shared_ptr<const Tensor> up;    // [rows, rank], or for a lookup [columns, rank]; it has a multiplier
};

/// A typed, row-major array that is read on demand. A row is the last dimension, a whole number of blocks.
struct Tensor {
  std::string name;
  const TensorType* type = nullptr;
  Shape shape;
  std::shared_ptr<const TensorData> data;
  /// Empty, or a factor on the decoded values of each matrix of a stack. NVFP4's own scales have too little range.
  std::vector<float> multipliers;
  std::vector<LowRankUpdate> updates;

  size_t columns() const { return shape.empty() ? 1 : shape.back(); }
  /// The product of all other dimensions.
  size_t rows() const;
  float multiplier(size_t matrix) const { return multipliers.empty() ? 1 : multipliers[matrix]; }
  size_t elements() const { return rows() * columns(); }
  size_t row_bytes() const { return type->bytes(columns()); }
  size_t bytes() const { return rows() * row_bytes(); }

  std::span<const std::byte> read_rows(size_t first, size_t count, std::vector<std::byte>& scratch) const {
    return data->read(first * row_bytes(), count * row_bytes(), scratch);
  }
  void release_rows(size_t first, size_t count) const { data->release(first * row_bytes(), count * row_bytes()); }
  /// Decodes as many rows as fill `values`.
  void decode_rows(size_t first, std::span<float> values) const;
  /// Every element, decoded.
  std::vector<float> to_floats() const;
  /// Fails unless its type is I32 or I64.
  std::vector<int64_t> to_integers() const;
};

/// A tensor that owns its bytes.
Tensor make_tensor(std::string name, const TensorType& type, Shape shape, std::vector<std::byte> bytes);
Tensor make_tensor(std::string name, Shape shape, std::span<const float> values);

}  // namespace puna
