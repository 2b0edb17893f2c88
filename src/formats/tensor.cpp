#include "formats/tensor.h"

#include <fmt/format.h>

#include "base/error.h"

namespace puna {
namespace {

class OwnedData final : public TensorData {
 public:
  explicit OwnedData(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& /*scratch*/) const override {
    return std::span(bytes_).subspan(offset, size);
  }

 private:
  std::vector<std::byte> bytes_;
};

}  // namespace

std::string format_shape(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

size_t Tensor::rows() const {
  size_t count = 1;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) count *= shape[axis];
  return count;
}

void Tensor::decode_rows(size_t first, std::span<float> values) const {
  if (values.empty()) return;
  std::vector<std::byte> scratch;
  type->decode(read_rows(first, values.size() / columns(), scratch).data(), values);
  if (multipliers.empty()) return;
  const size_t matrix_size = elements() / multipliers.size();
  size_t index = first * columns();
  for (float& value : values) value *= multipliers[index++ / matrix_size];
}

std::vector<float> Tensor::to_floats() const {
  std::vector<float> values(elements());
  decode_rows(0, values);
  return values;
}

std::vector<int64_t> Tensor::to_integers() const {
  if (type->name != "I32" && type->name != "I64")
    fail("tensor {} should hold whole numbers, but is {}", name, type->name);
  std::vector<std::byte> scratch;
  const std::span<const std::byte> stored = read_rows(0, rows(), scratch);
  const auto read = [&]<typename Integer>(std::vector<Integer> values) {
    std::ranges::copy(stored, std::as_writable_bytes(std::span(values)).begin());
    return std::vector<int64_t>(values.begin(), values.end());
  };
  return type->name == "I32" ? read(std::vector<int32_t>(elements())) : read(std::vector<int64_t>(elements()));
}

Tensor make_tensor(std::string name, const TensorType& type, Shape shape, std::vector<std::byte> bytes) {
  return {std::move(name), &type, std::move(shape), std::make_shared<OwnedData>(std::move(bytes))};
}

Tensor make_tensor(std::string name, Shape shape, std::span<const float> values) {
  const std::span<const std::byte> bytes = std::as_bytes(values);
  return make_tensor(std::move(name), types::f32, std::move(shape), {bytes.begin(), bytes.end()});
}

}  // namespace puna
