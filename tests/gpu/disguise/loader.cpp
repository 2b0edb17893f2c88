// A stand-in libvulkan.so.1 that passes calls on to the real one, and makes its device seem another. Words in
// PUNA_DISGUISE:
//   discrete, integrated   its class, and so whether puna maps its memory
//   small                  few workgroups along a side, and the least shared memory that Vulkan allows
//   buffers                with that, none of more than 4 MiB
//   reversed               dispatches between two barriers run last first, as a GPU is free to run them
//   old                    a driver of Vulkan 1.2
// Once the file that PUNA_DISGUISE_LOSS names exists, every device that is then open is lost.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <ranges>
#include <string_view>
#include <vector>

namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): nothing sets variables
bool wears(std::string_view word) {
  const char* words = std::getenv("PUNA_DISGUISE");
  return words != nullptr && std::string_view(words).find(word) != std::string_view::npos;
}

bool is_lost() {
  const char* path = std::getenv("PUNA_DISGUISE_LOSS");
  return path != nullptr && std::filesystem::exists(path);
}
// NOLINTEND(concurrency-mt-unsafe)

PFN_vkVoidFunction find(VkInstance instance, const char* name) {
  static const auto function = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(PUNA_TRUE_LOADER, RTLD_NOW | RTLD_LOCAL), "vkGetInstanceProcAddr"));
  return function(instance, name);
}

VkInstance the_instance = nullptr;
#define REAL(function) reinterpret_cast<PFN_##function>(find(the_instance, #function))

constexpr uint32_t small_side = 48;

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* answer) {
  REAL(vkGetPhysicalDeviceProperties2)(device, answer);
  VkPhysicalDeviceProperties& properties = answer->properties;
  if (wears("discrete")) properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (wears("integrated")) properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (wears("old")) properties.apiVersion = VK_API_VERSION_1_2;
  if (!wears("small")) return;
  properties.limits.maxComputeWorkGroupCount[0] = small_side;
  properties.limits.maxComputeSharedMemorySize = 16384;
  for (auto* next = static_cast<VkBaseOutStructure*>(answer->pNext); next != nullptr; next = next->pNext) {
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES && wears("buffers"))
      reinterpret_cast<VkPhysicalDeviceVulkan11Properties*>(next)->maxMemoryAllocationSize = 4 << 20;
  }
}

struct Dispatch {
  VkPipeline pipeline;
  VkPipelineLayout layout;
  std::array<std::byte, 128> pushed;
  uint32_t x;
  uint32_t y;
};

thread_local Dispatch next_dispatch;
thread_local std::vector<Dispatch> held;

void release(VkCommandBuffer commands) {
  for (const Dispatch& each : std::views::reverse(held)) {
    REAL(vkCmdBindPipeline)(commands, VK_PIPELINE_BIND_POINT_COMPUTE, each.pipeline);
    REAL(vkCmdPushConstants)(commands, each.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, each.pushed.size(),
                             each.pushed.data());
    REAL(vkCmdDispatch)(commands, each.x, each.y, 1);
  }
  held.clear();
}

void bind(VkCommandBuffer /*commands*/, VkPipelineBindPoint /*point*/, VkPipeline pipeline) {
  next_dispatch.pipeline = pipeline;
}

void push(VkCommandBuffer /*commands*/, VkPipelineLayout layout, VkShaderStageFlags /*stages*/, uint32_t offset,
          uint32_t size, const void* values) {
  next_dispatch.layout = layout;
  std::memcpy(next_dispatch.pushed.data() + offset, values, size);
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t /*z*/) {
  if (wears("small") && x > small_side) std::abort();
  next_dispatch.x = x;
  next_dispatch.y = y;
  held.push_back(next_dispatch);
  if (!wears("reversed")) release(commands);
}

template <typename... Rest>
void barrier(VkCommandBuffer commands, Rest... rest) {
  release(commands);
  REAL(vkCmdPipelineBarrier)(commands, rest...);
}

VkResult end(VkCommandBuffer commands) {
  release(commands);
  return REAL(vkEndCommandBuffer)(commands);
}

/// The work is waited for all the same, since this device is not really gone.
VkResult wait(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 wants_all, uint64_t timeout) {
  const VkResult result = REAL(vkWaitForFences)(device, count, fences, wants_all, timeout);
  return is_lost() ? VK_ERROR_DEVICE_LOST : result;
}

template <typename Function>
PFN_vkVoidFunction erased(Function function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                                                           const char* name) {
  if (instance != nullptr) the_instance = instance;
  const std::map<std::string_view, PFN_vkVoidFunction> own = {
      {"vkGetPhysicalDeviceProperties2", erased(get_properties)},
      {"vkCmdBindPipeline", erased(bind)},
      {"vkCmdPushConstants", erased(push)},
      {"vkCmdDispatch", erased(dispatch)},
      {"vkCmdPipelineBarrier", erased<PFN_vkCmdPipelineBarrier>(barrier)},
      {"vkEndCommandBuffer", erased(end)},
      {"vkWaitForFences", erased(wait)}};
  return own.contains(name) ? own.at(name) : find(instance, name);
}
