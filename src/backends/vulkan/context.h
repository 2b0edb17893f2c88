#pragma once

#include <memory>
#include <type_traits>

#include "backends/vulkan/card.h"

namespace puna::vulkan {

/// Destroys its object.
template <typename Object>
using Handle = std::shared_ptr<std::remove_pointer_t<Object>>;

/// An open card. It outlives all that is made from it.
class Context {
 public:
  Context(const Card& own, std::string own_name);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  VkDevice device() const { return device_.get(); }
  const MemoryTypes& memory_types() const { return memory_types_; }

  /// For a device that may still be at work, and cannot be waited for: nothing of it is destroyed afterwards.
  void abandon() { is_abandoned_ = true; }
  bool is_abandoned() const { return is_abandoned_; }

  template <typename Request, typename Object>
  Handle<Object> make(VkResult (*create)(VkDevice, const Request*, const VkAllocationCallbacks*, Object*),
                      void (*destroy)(VkDevice, Object, const VkAllocationCallbacks*), const Request& request,
                      std::string_view action) const {
    Object object = nullptr;
    check(create(device(), &request, nullptr, &object), action);
    return own(object, destroy);
  }

  template <typename Object>
  Handle<Object> own(Object object, void (*destroy)(VkDevice, Object, const VkAllocationCallbacks*)) const {
    return {object, [this, destroy](Object made) {
              if (!is_abandoned_) destroy(device(), made, nullptr);
            }};
  }

  const Card& card;
  const std::string name;

 private:
  bool is_abandoned_ = false;
  Handle<VkDevice> device_;
  MemoryTypes memory_types_{};
};

/// A buffer with memory of its own.
struct Allocation {
  /// Fails with a message for the user when the memory is lacking.
  Allocation(const Context& context, size_t bytes, uint32_t memory_type, bool is_mapped);

  Handle<VkDeviceMemory> memory;
  Handle<VkBuffer> buffer;
  size_t size;
  uint64_t address = 0;
  std::byte* mapping = nullptr;
};

}  // namespace puna::vulkan
