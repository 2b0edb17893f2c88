#include "backends/vulkan/driver_choices.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace puna::vulkan {
namespace {

constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags mapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags for_debugging =
    VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD | VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD;

VkPhysicalDeviceMemoryProperties memory_of(const std::vector<VkDeviceSize>& heap_mebibytes,
                                           const std::vector<VkMemoryType>& types) {
  VkPhysicalDeviceMemoryProperties memory{.memoryTypeCount = static_cast<uint32_t>(types.size())};
  std::ranges::copy(types, memory.memoryTypes);
  for (const VkDeviceSize size : heap_mebibytes) memory.memoryHeaps[memory.memoryHeapCount++].size = size << 20;
  return memory;
}

TEST(ChooseMemory, KeepsWeightsOutOfTheSmallWindowThatTheHostCanMap) {
  const auto memory =
      memory_of({7936, 16000, 256}, {{0, 1}, {local | mapped, 2}, {local, 0}, {mapped, 1}, {mapped | cached, 1}});
  EXPECT_EQ(choose_memory(memory, false, UINT32_MAX), (MemoryTypes{.own = 2, .upload = 3, .download = 4}));
}

TEST(ChooseMemory, StagesOnTheHostThoughAllOfALargerCardCanBeMapped) {
  const auto memory = memory_of({24000, 8000}, {{local, 0}, {local | mapped, 0}, {mapped, 1}, {mapped | cached, 1}});
  EXPECT_EQ(choose_memory(memory, false, UINT32_MAX), (MemoryTypes{.own = 0, .upload = 2, .download = 3}));
}

TEST(ChooseMemory, PassesOverTypesThatAreUncachedOrNotForBuffers) {
  const auto memory = memory_of(
      {16000, 16000},
      {{local | for_debugging, 0}, {local, 0}, {local, 0}, {mapped | cached | for_debugging, 1}, {mapped, 1}});
  EXPECT_EQ(choose_memory(memory, false, ~0b10U), (MemoryTypes{.own = 2, .upload = 4, .download = 4}));
}

TEST(ChooseMemory, TakesTheLargerHeapOfAnIntegratedGpu) {
  const auto carved_out = memory_of({512, 16000}, {{local, 0}, {mapped, 1}, {local | mapped, 0}, {mapped | cached, 1}});
  EXPECT_EQ(choose_memory(carved_out, true, UINT32_MAX), (MemoryTypes{.own = 1, .upload = 1, .download = 3}));
  const auto one_heap = memory_of({12000}, {{local, 0}, {local | mapped, 0}, {local | mapped | cached, 0}});
  EXPECT_EQ(choose_memory(one_heap, true, UINT32_MAX), (MemoryTypes{.own = 1, .upload = 1, .download = 2}));
}

TEST(MatrixUnits, AreUsedOnlyWhereADriverListsThemTrulyAndTheyAreQuick) {
  EXPECT_TRUE(trusts_matrix_units(VK_DRIVER_ID_MESA_RADV, 32));
  EXPECT_FALSE(trusts_matrix_units(VK_DRIVER_ID_AMD_OPEN_SOURCE, 32));
  EXPECT_TRUE(trusts_matrix_units(VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 16));
  EXPECT_FALSE(trusts_matrix_units(VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 8));
  EXPECT_TRUE(trusts_matrix_units(VK_DRIVER_ID_MESA_LLVMPIPE, 8));
}

}  // namespace
}  // namespace puna::vulkan
