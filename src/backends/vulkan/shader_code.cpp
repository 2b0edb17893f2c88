#include "backends/vulkan/shader_code.h"

#include <algorithm>

namespace puna::vulkan {
namespace {

struct Shader {
  std::string_view name;
  std::span<const uint32_t> code;
};

#include <shaders/all.inc>

}  // namespace

std::span<const uint32_t> shader_code(std::string_view name) {
  const Shader* found = std::ranges::find(shaders, name, &Shader::name);
  return found == std::end(shaders) ? std::span<const uint32_t>() : found->code;
}

}  // namespace puna::vulkan
