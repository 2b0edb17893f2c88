#pragma once

#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "formats/tensor.h"

namespace puna::testing {

/// The same numbers on every platform.
struct Random {
  explicit Random(uint64_t seed) : engine(seed) {}

  size_t below(size_t limit) { return engine() % limit; }

  Tensor tensor(const TensorType& type, const Shape& shape) {
    std::vector<std::byte> bytes(Tensor{.type = &type, .shape = shape}.bytes());
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(below(256));
    return make_tensor("weight", type, shape, std::move(bytes));
  }

  std::mt19937_64 engine;
};

inline std::vector<std::byte> bytes_of(const Tensor& tensor) {
  std::vector<std::byte> scratch;
  const std::span<const std::byte> bytes = tensor.read_rows(0, tensor.rows(), scratch);
  return {bytes.begin(), bytes.end()};
}

}  // namespace puna::testing
