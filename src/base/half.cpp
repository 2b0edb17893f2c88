#include "base/half.h"

#include <bit>
#include <cmath>

namespace puna {

float from_half(Half bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000U | magnitude << 13);
  // Multiplying moves the exponent from one bias to the other, and normalises subnormals on the way.
  const float value = std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(value));
}

float from_brain_float(BrainFloat bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

Half to_half(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000U;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return static_cast<Half>(sign | 0x7e00U);
  if (magnitude >= 65520.0F) return static_cast<Half>(sign | 0x7c00U);
  // Floats next to 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  if (magnitude < 0x1p-14F) return static_cast<Half>(sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) & 0x7ffU));
  const uint32_t rebiased = std::bit_cast<uint32_t>(magnitude) - (112U << 23);
  return static_cast<Half>(sign | (rebiased + 0xfffU + (rebiased >> 13 & 1U)) >> 13);
}

BrainFloat to_brain_float(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return static_cast<BrainFloat>(bits >> 16 | 0x40U);
  return static_cast<BrainFloat>((bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}

}  // namespace puna
