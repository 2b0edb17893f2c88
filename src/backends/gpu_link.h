#pragma once

#include <memory>
#include <span>
#include <vector>

#include "program/device.h"

namespace puna {

/// One GPU's direct way to the others of a split model. Each GPU has a thread of its own, which makes these calls.
/// Addresses are those of its buffers. The work joins its queue, and the queues wait for each other on events.
class GpuLink {
 public:
  virtual ~GpuLink() = default;
  /// It is the same for all of them. If not, sums go through the host. The first call may take seconds, and comes
  /// before any sum.
  virtual bool can_sum() const = 0;
  /// Each gets the same bits. It waits for the others' calls, but not for their GPUs.
  virtual void sum(const std::byte* input, std::byte* output, size_t floats) = 0;
  /// Never waits for the receiver's call. Later work in the queue may overwrite the source.
  virtual void send(size_t to, const std::byte* source, size_t bytes) = 0;
  /// The oldest that the other has sent. It waits for the sender's call, but not for the sender's GPU.
  virtual void receive(size_t from, std::byte* target, size_t bytes) = 0;
  /// From any thread, when one of them has failed: the calls of all, now and later, fail rather than wait.
  virtual void abandon() = 0;
};

/// One for each GPU, in their order, or none if their back end has no such way. The GPUs outlive them.
std::vector<std::unique_ptr<GpuLink>> link_gpus(std::span<Device* const> gpus);

}  // namespace puna
