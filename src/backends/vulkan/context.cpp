#include "backends/vulkan/context.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/pages.h"
#include "base/units.h"

namespace puna::vulkan {
namespace {

Handle<VkBuffer> make_buffer(const Context& context, size_t size) {
  return context.make(vk().vkCreateBuffer, vk().vkDestroyBuffer,
                      {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                       .size = size,
                       .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT},
                      "make a buffer");
}

VkMemoryRequirements needs_of(const Context& context, const Handle<VkBuffer>& buffer) {
  VkMemoryRequirements needs{};
  vk().vkGetBufferMemoryRequirements(context.device(), buffer.get(), &needs);
  return needs;
}

}  // namespace

Context::Context(const Card& own, std::string own_name) : card(own), name(std::move(own_name)) {
  // Vulkan 1.3 promises all of these but the halves.
  const VkBool32 has_unit = card.matrix_unit ? VK_TRUE : VK_FALSE;
  VkPhysicalDeviceVulkan13Features newer{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                         .subgroupSizeControl = VK_TRUE,
                                         .computeFullSubgroups = VK_TRUE,
                                         .shaderIntegerDotProduct = VK_TRUE};
  const VkPhysicalDeviceVulkan12Features older{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                               .pNext = &newer,
                                               .shaderFloat16 = has_unit,
                                               .bufferDeviceAddress = VK_TRUE,
                                               .vulkanMemoryModel = has_unit,
                                               .vulkanMemoryModelDeviceScope = has_unit};
  std::vector<const char*> extensions;
  if (card.reports_budget) extensions.push_back(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
#ifdef VK_KHR_cooperative_matrix
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, .cooperativeMatrix = VK_TRUE};
  if (card.matrix_unit) {
    newer.pNext = &matrices;
    extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  }
#endif
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = card.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo request{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &older,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                   .ppEnabledExtensionNames = extensions.data()};
  VkDevice opened = nullptr;
  check(vk().vkCreateDevice(card.handle, &request, nullptr, &opened), "open the device");
  device_ = {opened, [this](VkDevice made) {
               if (!is_abandoned_) vk().vkDestroyDevice(made, nullptr);
             }};
  // Some types are only for images.
  memory_types_ = card.choose_memory(needs_of(*this, make_buffer(*this, 256)).memoryTypeBits);
}

Allocation::Allocation(const Context& context, size_t bytes, uint32_t memory_type, bool is_mapped)
    : size(round_up(std::max<size_t>(bytes, 1), 256)) {
  if (size > context.card.most_buffer_bytes) {
    fail("{} allows {} in one buffer, but {} are needed; lower -ub, -c or --kv-pool", context.name,
         format_bytes(context.card.most_buffer_bytes), format_bytes(size));
  }
  buffer = make_buffer(context, size);
  const VkMemoryRequirements needs = needs_of(context, buffer);
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, memory_type};
  VkDeviceMemory taken = nullptr;
  const VkResult result = vk().vkAllocateMemory(context.device(), &request, nullptr, &taken);
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
    fail("{} is out of memory: it lacks the {} that are needed next; raise --fit-target, or lower -ngl or -c",
         context.name, format_bytes(size));
  }
  check(result, "take memory");
  memory = context.own(taken, vk().vkFreeMemory);
  check(vk().vkBindBufferMemory(context.device(), buffer.get(), taken, 0), "give a buffer its memory");
  const VkBufferDeviceAddressInfo question{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                           .buffer = buffer.get()};
  address = vk().vkGetBufferDeviceAddress(context.device(), &question);
  if (is_mapped)
    check(vk().vkMapMemory(context.device(), taken, 0, VK_WHOLE_SIZE, 0, reinterpret_cast<void**>(&mapping)),
          "map memory");
}

}  // namespace puna::vulkan
