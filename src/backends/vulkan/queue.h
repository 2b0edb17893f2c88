#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backends/vulkan/context.h"
#include "backends/vulkan/hazards.h"
#include "base/units.h"

namespace puna::vulkan {

using Commands = Handle<VkCommandBuffer>;
using Recording = std::function<void(VkCommandBuffer)>;
using Memory = std::shared_ptr<const Allocation>;

/// Later commands see all that earlier shaders wrote.
void add_shader_barrier(VkCommandBuffer commands);

/// Runs copies and recorded commands in the order of the calls, which return sooner. It keeps what they use until they
/// are done. Once the device is lost, every call fails. For one thread at a time.
class Queue {
 public:
  explicit Queue(Context& context);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void clear(const Memory& memory);
  void write(const Memory& memory, size_t offset, std::span<const std::byte> bytes);
  void copy(const Memory& from, size_t from_offset, const Memory& to, size_t to_offset, size_t size);

  /// They can be run again once they have finished.
  Commands record(const Recording& recording);
  void run(const Commands& commands);
  /// Afterwards the host sees what was written to mapped memory.
  void finish();
  /// Runs commands alone, and gives the device's time for them.
  Seconds time(const Recording& recording);

 private:
  Commands begin();
  /// The open command buffer, ready for a copy with these accesses.
  VkCommandBuffer transfer(std::initializer_list<Access> accesses);
  void submit(const Commands& last, VkFence fence);
  void require(VkResult result, std::string_view action);

  Context& context_;
  VkQueue queue_ = nullptr;
  Handle<VkCommandPool> pool_;
  Handle<VkFence> fence_;
  Memory staging_;
  size_t staged_ = 0;
  Commands transfers_;  // null until there is one
  Hazards hazards_;
  std::vector<std::shared_ptr<const void>> in_use_;
  std::string loss_;
};

}  // namespace puna::vulkan
