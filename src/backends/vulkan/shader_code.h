#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace puna::vulkan {

/// The SPIR-V of shaders/NAME.comp. Empty if the build's compiler was too old for it.
std::span<const uint32_t> shader_code(std::string_view name);

}  // namespace puna::vulkan
