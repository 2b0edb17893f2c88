#pragma once

#include <span>

#include "quant/tensor_type.h"

namespace puna {

/// No block's scale is larger.
inline constexpr float largest_encodable = 65504;

inline bool can_encode(const TensorType& type) { return type.is_float() || type.pack != nullptr; }

/// Stores whole blocks of values so that the sum of importance * error^2 is small. Values are within
/// `largest_encodable`, and there is a positive importance near 1 for each. The bytes are the same on every machine.
void encode(const TensorType& type, std::span<const float> values, const float* importance, std::byte* stored);

// The two searches behind it.
void encode_levels(const TensorType& type, std::span<const float> values, const float* importance, std::byte* stored);
void encode_entries(const TensorType& type, std::span<const float> values, const float* importance, std::byte* stored);

/// The nearest scale that a block can hold.
float round_to_half(float scale);

}  // namespace puna
