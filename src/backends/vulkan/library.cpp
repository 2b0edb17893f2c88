#include "backends/vulkan/library.h"

#include "backends/devices.h"
#include "base/shared_library.h"

namespace puna::vulkan {
namespace {

std::string_view describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "the GPU is out of memory";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost";
    case VK_TIMEOUT:
      return "the device does not answer";
    default:
      return "the driver refuses";
  }
}

Library open_library() {
  Library library{};
  try {
    library.vkGetInstanceProcAddr =
        SharedLibrary("libvulkan.so.1").find<std::remove_pointer_t<PFN_vkGetInstanceProcAddr>>("vkGetInstanceProcAddr");
  } catch (const Error& error) {
    throw NoGpu(error.what());
  }
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "puna", .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo request{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  const auto create =
      reinterpret_cast<PFN_vkCreateInstance>(library.vkGetInstanceProcAddr(nullptr, "vkCreateInstance"));
  const VkResult result = create(&request, nullptr, &library.instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) throw NoGpu("there is no Vulkan driver");
  check(result, "start Vulkan");
#define PUNA_FIND(function)                                                                                        \
  library.function = reinterpret_cast<PFN_##function>(library.vkGetInstanceProcAddr(library.instance, #function)); \
  if (library.function == nullptr) throw NoGpu("the Vulkan loader is too old to have " #function);
  PUNA_FOR_EACH_VULKAN_FUNCTION(PUNA_FIND)
#undef PUNA_FIND
  return library;
}

}  // namespace

const Library& vk() {
  static const Library library = open_library();
  return library;
}

void check(VkResult result, std::string_view action) {
  if (result != VK_SUCCESS) fail("cannot {}: {} (Vulkan error {})", action, describe(result), static_cast<int>(result));
}

}  // namespace puna::vulkan
