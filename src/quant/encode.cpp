#include "quant/encode.h"

#include <algorithm>

#include "base/error.h"

namespace puna {

float round_to_half(float scale) {
  return from_half(to_half(std::clamp(scale, -largest_encodable, largest_encodable)));
}

void encode(const TensorType& type, std::span<const float> values, const float* importance, std::byte* stored) {
  if (!can_encode(type)) fail("weights cannot be made into {}", type.name);
  if (type.is_float()) return type.from_floats(values.data(), stored, values.size());
  (type.codebook != nullptr ? encode_entries : encode_levels)(type, values, importance, stored);
}

}  // namespace puna
