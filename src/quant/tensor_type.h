#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/half.h"
#include "quant/layouts.h"

namespace puna {

/// The form in which every quantized type presents one block. IntegerLayout says what it means.
struct IntegerBlock {
  uint8_t codes[256];
  uint16_t indexes[64];
  int8_t group_scales[16];
  uint8_t group_minimums[16];
  uint16_t scales[4];  // their bits
  Half minimum_scale;
};

/// One of GGUF's tensor types. There is one instance of each, so types compare by address.
struct TensorType {
  uint32_t id;
  std::string_view name;
  size_t block_size;  // weights
  size_t block_bytes;

  // Float types have these two.
  void (*to_floats)(const std::byte* stored, float* values, size_t count) = nullptr;
  void (*from_floats)(const float* values, std::byte* stored, size_t count) = nullptr;

  // Quantized types have these.
  IntegerLayout layout{};
  void (*unpack)(const std::byte* stored, IntegerBlock& block) = nullptr;
  void (*pack)(const IntegerBlock& block, std::byte* stored) = nullptr;  // only those that quant/encode.h can make
  /// Sets a block's scales, as nearly as the type can, and any minimum scale.
  void (*set_scales)(std::byte* stored, float scale, float minimum_scale) = nullptr;
  /// An entry has its first four nibbles in the low halves of its bytes, and any others in the high halves.
  const uint32_t* codebook = nullptr;

  bool is_float() const { return to_floats != nullptr; }
  bool is_quantized() const { return unpack != nullptr; }
  /// False for the types of which only the size is known: enough to list or copy a tensor, not to run it.
  bool is_supported() const { return is_float() || is_quantized(); }
  /// `count` is a multiple of the block size.
  size_t bytes(size_t count) const { return count / block_size * block_bytes; }

  /// Exact. Fills `values`, whose size is a multiple of the block size. Fails for an unsupported type.
  void decode(const std::byte* stored, std::span<float> values) const;
};

namespace types {
extern const TensorType f32, f16, bf16;
#define PUNA_DECLARE_TYPE(name, ...) extern const TensorType name;
PUNA_FOR_EACH_QUANTIZED_TYPE(PUNA_DECLARE_TYPE)
}  // namespace types

/// Every type that GGUF defines, supported or not.
std::span<const TensorType* const> tensor_types();
/// Null when there is none. Names match in any letter case.
const TensorType* find_tensor_type(uint32_t id);
const TensorType* find_tensor_type(std::string_view name);

void decode_block(const TensorType& type, const IntegerBlock& block, float* values);

}  // namespace puna
