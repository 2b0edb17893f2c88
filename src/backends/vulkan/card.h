#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/devices.h"
#include "backends/vulkan/driver_choices.h"

namespace puna::vulkan {

/// What a subgroup's matrix unit multiplies at once: items by columns, times columns by rows.
struct MatrixUnit {
  uint32_t items;
  uint32_t rows;
  uint32_t columns;
};

/// A physical device that has all that the shaders need.
struct Card {
  struct Memory {
    size_t total;
    size_t free;
  };

  /// Whether its memory is the host's.
  bool is_unified() const { return kind != GpuClass::discrete; }
  Memory report_memory() const;
  /// `allowed` has a bit for each type.
  MemoryTypes choose_memory(uint32_t allowed) const;

  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  GpuClass kind;
  std::string identity;  // the bytes of its UUID
  uint32_t queue_family;
  bool has_timestamps;
  uint32_t subgroup_size;
  bool chooses_subgroup_size;
  size_t most_buffer_bytes;
  bool reports_budget;
  std::optional<MatrixUnit> matrix_unit;
};

/// Those that GGML_VK_VISIBLE_DEVICES leaves, with the discrete ones first. Fails with NoGpu if there is none.
const std::vector<Card>& cards();

}  // namespace puna::vulkan
