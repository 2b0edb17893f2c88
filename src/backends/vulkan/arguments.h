#pragma once

#include <cstdint>

namespace puna::vulkan {

/// On the device.
using Address = uint64_t;
using uint = uint32_t;

#include "backends/vulkan/shaders/arguments.h"

/// What every device allows, for the grid and a shader's arguments.
inline constexpr uint push_bytes = 128;

}  // namespace puna::vulkan
