#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/half.h"

namespace puna {

/// The form in which every quantized type presents one block. Weight i, in group g, is exactly
///   scale * group_scales[g] * (codes[i] - zero) - minimum_scale * group_minimums[g].
/// A block of one group has no group scale, and a type without minimums has no second term.
struct IntegerBlock {
  // Plain arrays, because kernels read them and must not share std::array's inline functions.
  uint8_t codes[256];
  int8_t group_scales[16];
  uint8_t group_minimums[16];
  Half scale;
  Half minimum_scale;
};

/// What a kernel must know about a quantized type. Types of one layout share their kernels.
struct IntegerLayout {
  size_t block_size;  // 32, or 256 for a super-block
  size_t group_size;  // 16 or 32
  int bits;           // of a code
  int zero;           // the code that means 0
  bool minimums;      // if so, group scales and minimums have 6 bits; otherwise group scales are signed bytes

  bool operator==(const IntegerLayout&) const = default;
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
  size_t scale_offset = 0;  // of the block's scale, which its minimum scale follows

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
extern const TensorType q4_0, q5_0, q8_0;
extern const TensorType q4_k, q5_k, q6_k;
}  // namespace types

/// Every type that GGUF defines, supported or not.
std::span<const TensorType* const> tensor_types();
/// Null when there is none. Names match in any letter case.
const TensorType* find_tensor_type(uint32_t id);
const TensorType* find_tensor_type(std::string_view name);

void decode_block(const IntegerLayout& layout, const IntegerBlock& block, float* values);

}  // namespace puna
