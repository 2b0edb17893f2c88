#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/devices.h"
#include "backends/vulkan/library.h"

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

  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  GpuClass kind;
  uint32_t queue_family;
  bool has_timestamps;
  uint32_t subgroup_size;
  bool chooses_subgroup_size;
  size_t most_buffer_bytes;
  bool reports_budget;
  std::optional<MatrixUnit> matrix_unit;
  // Memory types.
  uint32_t own_memory;
  uint32_t upload_memory;
  uint32_t download_memory;
};

/// Those that GGML_VK_VISIBLE_DEVICES leaves, with the discrete ones first. Fails with NoGpu if there is none.
const std::vector<Card>& cards();

}  // namespace puna::vulkan
