#include "backends/vulkan/driver_choices.h"

#include <algorithm>
#include <ranges>
#include <tuple>

namespace puna::vulkan {

MemoryTypes choose_memory(const VkPhysicalDeviceMemoryProperties& memory, bool is_unified, uint32_t allowed) {
  constexpr VkMemoryPropertyFlags mapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  // The types are listed best first. An integrated GPU's own heap may be a small part of what it can use.
  const auto choose = [&](VkMemoryPropertyFlags needed, VkMemoryPropertyFlags liked) {
    return std::ranges::max(std::views::iota(0U, memory.memoryTypeCount), {}, [&](uint32_t index) {
      const auto [flags, heap] = memory.memoryTypes[index];
      const bool is_fit =
          (allowed >> index & 1) != 0 && (flags & needed) == needed && (flags & ~(mapped | local | cached)) == 0;
      const bool is_wrong_side = !is_unified && ((flags ^ needed) & local) != 0;
      return std::tuple(is_fit, !is_wrong_side, (flags & liked) != 0, memory.memoryHeaps[heap].size,
                        (flags & local) != 0);
    });
  };
  return {
      .own = choose(is_unified ? mapped : local, 0), .upload = choose(mapped, 0), .download = choose(mapped, cached)};
}

bool trusts_matrix_units(VkDriverId driver, uint32_t least_subgroup_size) {
  // AMD's own drivers list them for GPUs that have none.
  if (driver == VK_DRIVER_ID_AMD_PROPRIETARY || driver == VK_DRIVER_ID_AMD_OPEN_SOURCE) return false;
  // Intel's are slower than plain shaders before Xe2, which is the first without subgroups of 8.
  const bool is_intel =
      driver == VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA || driver == VK_DRIVER_ID_INTEL_PROPRIETARY_WINDOWS;
  return !is_intel || least_subgroup_size >= 16;
}

}  // namespace puna::vulkan
