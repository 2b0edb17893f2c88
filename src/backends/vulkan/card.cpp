#include "backends/vulkan/card.h"

#include <algorithm>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "backends/vulkan/arguments.h"
#include "backends/vulkan/shader_code.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/strings.h"

namespace puna::vulkan {
namespace {

/// Vulkan's way to give a list: its length first.
template <typename Item, typename Query>
std::vector<Item> enumerate(const Query& query, Item blank = {}) {
  uint32_t count = 0;
  query(&count, nullptr);
  std::vector<Item> items(count, blank);
  query(&count, items.data());
  items.resize(count);
  return items;
}

bool has_extension(VkPhysicalDevice device, std::string_view name) {
  const auto all = enumerate<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
    vk().vkEnumerateDeviceExtensionProperties(device, nullptr, count, items);
  });
  return std::ranges::any_of(all, [&](const auto& extension) { return extension.extensionName == name; });
}

#ifdef VK_KHR_cooperative_matrix
std::optional<MatrixUnit> find_matrix_unit(const Card& card) {
  if (shader_code("matmul_cooperative").empty() || environment_variable("GGML_VK_DISABLE_COOPMAT") ||
      !has_extension(card.handle, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME))
    return std::nullopt;
  // A driver may have the extension for only some of its devices.
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR features{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &features};
  vk().vkGetPhysicalDeviceFeatures2(card.handle, &all);
  if (features.cooperativeMatrix == VK_FALSE) return std::nullopt;
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      vk().vkGetInstanceProcAddr(vk().instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  std::optional<MatrixUnit> best;
  for (const auto& unit : enumerate<VkCooperativeMatrixPropertiesKHR>(
           [&](uint32_t* count, auto items) { list(card.handle, count, items); },
           {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR})) {
    const bool has_types = unit.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && unit.BType == unit.AType &&
                           unit.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && unit.ResultType == unit.CType &&
                           unit.scope == VK_SCOPE_SUBGROUP_KHR && unit.saturatingAccumulation == VK_FALSE;
    const uint32_t cells = unit.MSize * unit.NSize;
    const auto is_usual = [](uint32_t side) { return side == 8 || side == 16; };
    // Each subgroup has a unit of results in shared memory, beside 11 KiB of operands.
    const uint32_t all_cells = threads / card.subgroup_size * cells;
    const bool fits = is_usual(unit.MSize) && is_usual(unit.NSize) && is_usual(unit.KSize) &&
                      all_cells <= tile_side * tile_side &&
                      4 * all_cells + (11U << 10) <= card.properties.limits.maxComputeSharedMemorySize;
    if (has_types && fits && (!best || cells * unit.KSize > best->items * best->rows * best->columns))
      best = MatrixUnit{unit.MSize, unit.NSize, unit.KSize};
  }
  return best;
}
#else
std::optional<MatrixUnit> find_matrix_unit(const Card& /*card*/) { return std::nullopt; }
#endif

/// A queue without graphics is not held up by the desktop.
void choose_queue(Card& card) {
  const auto families = enumerate<VkQueueFamilyProperties>([&](uint32_t* count, VkQueueFamilyProperties* items) {
    vk().vkGetPhysicalDeviceQueueFamilyProperties(card.handle, count, items);
  });
  const auto best = std::ranges::max_element(families, {}, [](const VkQueueFamilyProperties& family) {
    return std::pair((family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0, (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0);
  });
  if (best == families.end() || (best->queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) fail("it has no queue for computing");
  card.queue_family = static_cast<uint32_t>(best - families.begin());
  card.has_timestamps = best->timestampValidBits > 0;
}

/// Fails with what it lacks.
void examine(Card& card) {
  if (card.properties.apiVersion < VK_API_VERSION_1_3) fail("its driver is older than Vulkan 1.3");
  VkPhysicalDeviceVulkan13Properties newer{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceDriverProperties driver{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES,
                                          .pNext = &newer};
  VkPhysicalDeviceVulkan11Properties older{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                           .pNext = &driver};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &older};
  vk().vkGetPhysicalDeviceProperties2(card.handle, &properties);
  card.identity.assign(std::begin(older.deviceUUID), std::end(older.deviceUUID));
  constexpr VkSubgroupFeatureFlags operations = VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  if ((older.subgroupSupportedOperations & operations) != operations) fail("its subgroups cannot add and shuffle");

  // Devices that offer a size below 16 have too few registers at 32.
  card.chooses_subgroup_size = (newer.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  card.subgroup_size = card.chooses_subgroup_size ? std::clamp(newer.minSubgroupSize < 16 ? 16U : 32U,
                                                               newer.minSubgroupSize, newer.maxSubgroupSize)
                                                  : older.subgroupSize;
  if (card.subgroup_size < 4) fail("its subgroups have fewer than 4 threads");
  // Shaders index a buffer with 32 bits.
  card.most_buffer_bytes =
      std::min<size_t>({older.maxMemoryAllocationSize, newer.maxBufferSize, UINT32_MAX}) / 65536 * 65536;
  card.reports_budget = has_extension(card.handle, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);

  VkPhysicalDeviceVulkan12Features features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &features};
  vk().vkGetPhysicalDeviceFeatures2(card.handle, &all);
  if (features.shaderFloat16 == VK_TRUE && trusts_matrix_units(driver.driverID, newer.minSubgroupSize))
    card.matrix_unit = find_matrix_unit(card);
  choose_queue(card);
}

GpuClass class_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return GpuClass::software;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? GpuClass::discrete : GpuClass::integrated;
}

std::vector<Card> find_cards() {
  const std::optional<std::string> visible = environment_variable("GGML_VK_VISIBLE_DEVICES");
  if (visible == "-1") throw NoGpu("GGML_VK_VISIBLE_DEVICES hides the Vulkan devices");
  const auto devices = enumerate<VkPhysicalDevice>(
      [](uint32_t* count, VkPhysicalDevice* items) { vk().vkEnumeratePhysicalDevices(vk().instance, count, items); });
  std::vector<Card> found;
  std::string reason = "Vulkan finds no GPU";
  for (size_t index = 0; index < devices.size(); ++index) {
    if (visible && std::ranges::count(split(*visible, ','), std::to_string(index), trim) == 0) continue;
    VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    vk().vkGetPhysicalDeviceProperties2(devices[index], &properties);
    Card card{devices[index], properties.properties, class_of(properties.properties.deviceType)};
    try {
      examine(card);
      // With two drivers, the loader lists a GPU twice, and its memory would be counted twice.
      if (!visible && std::ranges::count(found, card.identity, &Card::identity) > 0)
        fail("it is listed twice; GGML_VK_VISIBLE_DEVICES={} chooses this driver", index);
      found.push_back(card);
    } catch (const Error& error) {
      reason = fmt::format("{} cannot be used: {}", static_cast<const char*>(card.properties.deviceName), error.what());
      log::debug("{}", reason);
    }
  }
  if (found.empty()) throw NoGpu(reason);
  std::ranges::stable_sort(found, {}, &Card::kind);
  return found;
}

}  // namespace

MemoryTypes Card::choose_memory(uint32_t allowed) const {
  VkPhysicalDeviceMemoryProperties2 answer{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  vk().vkGetPhysicalDeviceMemoryProperties2(handle, &answer);
  return vulkan::choose_memory(answer.memoryProperties, is_unified(), allowed);
}

Card::Memory Card::report_memory() const {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{.sType =
                                                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 answer{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           .pNext = reports_budget ? &budget : nullptr};
  vk().vkGetPhysicalDeviceMemoryProperties2(handle, &answer);
  const uint32_t heap = answer.memoryProperties.memoryTypes[choose_memory(UINT32_MAX).own].heapIndex;
  const size_t total = answer.memoryProperties.memoryHeaps[heap].size;
  const size_t allowed = reports_budget ? budget.heapBudget[heap] : total;
  const size_t free = allowed - std::min<size_t>(allowed, budget.heapUsage[heap]);
  if (!is_unified()) return {total, free};
  // What the firmware has set aside for the GPU is no part of the host's memory.
  size_t all_heaps = 0;
  for (const VkMemoryHeap& each :
       std::span(answer.memoryProperties.memoryHeaps, answer.memoryProperties.memoryHeapCount))
    all_heaps += each.size;
  return {total, std::min(free, free_memory() + all_heaps - std::min(all_heaps, installed_memory()))};
}

const std::vector<Card>& cards() {
  static const std::vector<Card> all = find_cards();
  return all;
}

}  // namespace puna::vulkan
