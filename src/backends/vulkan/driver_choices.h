#pragma once

#include <cstdint>

#include "backends/vulkan/library.h"

// What differs between real drivers. These take no device, so that tests can give them any driver's answers.
namespace puna::vulkan {

struct MemoryTypes {
  uint32_t own;
  uint32_t upload;
  uint32_t download;

  bool operator==(const MemoryTypes&) const = default;
};

/// `allowed` has a bit for each type. A unified device's memory is the host's.
MemoryTypes choose_memory(const VkPhysicalDeviceMemoryProperties& memory, bool is_unified, uint32_t allowed);

/// Whether to use the cooperative matrices that a driver lists.
bool trusts_matrix_units(VkDriverId driver, uint32_t least_subgroup_size);

}  // namespace puna::vulkan
