#pragma once

#include <cstdint>

namespace puna {

/// The bits of an IEEE binary16 number.
using Half = uint16_t;
/// The upper 16 bits of an IEEE binary32 number.
using BrainFloat = uint16_t;

float from_half(Half bits);
float from_brain_float(BrainFloat bits);
/// Both round to nearest, ties to even, and keep NaN a NaN.
Half to_half(float value);
BrainFloat to_brain_float(float value);

}  // namespace puna
