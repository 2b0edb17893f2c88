#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "backends/cuda/driver.h"
#include "base/units.h"

namespace puna::cuda {

/// Something of the driver's, which goes back with its last owner.
template <typename Pointer>
using Handle = std::shared_ptr<std::remove_pointer_t<Pointer>>;
using Memory = Handle<std::byte*>;

struct LaunchShape {
  size_t x = 1;  // blocks
  size_t y = 1;
  size_t z = 1;
  size_t threads = 0;
  size_t shared_bytes = 0;
};

/// One card, with a queue in which all its work runs in order. It outlives its handles. Any thread may use it, and
/// several may `write` at once.
class Gpu {
 public:
  explicit Gpu(size_t index);

  std::string name() const { return "CUDA" + std::to_string(index_); }
  size_t index() const { return index_; }
  CUstream queue() const { return stream_.get(); }
  std::string model() const;
  /// The bytes of its UUID.
  std::string identity() const;
  bool is_integrated() const { return attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0; }
  size_t multiprocessors() const { return multiprocessors_; }

  struct MemoryReport {
    size_t free = 0;
    size_t total = 0;
  };
  MemoryReport report_memory() const;
  /// By this object.
  size_t taken_bytes() const { return taken_bytes_; }
  /// Zeroed. Null when there is no room.
  Memory allocate(size_t bytes);
  /// The host's memory, of the kind that `read` fills without a further copy.
  Memory allocate_staging(size_t bytes) const;
  /// The address at which kernels read this memory of the host. Null when it cannot be pinned.
  Memory map(std::span<const std::byte> memory) const;

  /// The bytes may change as soon as it returns.
  void write(std::byte* target, std::span<const std::byte> bytes) const;
  /// Waits for them.
  void read(const std::byte* source, std::span<std::byte> into) const;
  void copy(const std::byte* source, std::byte* target, size_t bytes) const;
  void finish() const;

  /// Lets copies from the other card pass the host by, where the machine allows it. They work without.
  void open_way_to(const Gpu& other) const;
  void copy_from(const Gpu& other, const std::byte* source, std::byte* target, size_t bytes) const;
  Handle<CUevent> make_event(unsigned flags = CU_EVENT_DISABLE_TIMING) const;
  /// Puts one of this card's events at the end of its queue.
  void mark(const Handle<CUevent>& event) const;
  /// Later work waits until any card's queue has passed the place where the event is now. The host does not wait.
  void wait_for(const Handle<CUevent>& event) const;

  /// Fails when the build has no code for this card.
  void load_kernels();
  /// `variant` is the number after the kernel's name, or -1. A shape with no blocks does nothing.
  void launch(const char* kernel, int variant, const LaunchShape& shape, void* arguments);

  /// Records the launches that `work` makes, and runs none. Null when there is no memory for that.
  Handle<CUgraphExec> capture(const std::function<void()>& work) const;
  void replay(const Handle<CUgraphExec>& graph) const;
  /// By the card's own clock.
  Seconds time(const std::function<void()>& work) const;

 private:
  struct Kernel {
    CUfunction function = nullptr;
    bool starts_early = false;  // while the one before it still runs
  };

  /// The driver, with this card current on the calling thread.
  const Driver& enter() const;
  int attribute(CUdevice_attribute which) const;
  const Kernel& find_kernel(const char* kernel, int variant);
  template <typename Pointer>
  Handle<Pointer> own(Pointer pointer, CUresult (*release)(Pointer)) const;

  size_t index_;
  CUdevice device_ = 0;
  size_t multiprocessors_ = 0;
  size_t taken_bytes_ = 0;
  Handle<CUcontext> context_;
  Handle<CUstream> stream_;
  Handle<CUmodule> module_;
  std::map<std::pair<const char*, int>, Kernel> kernels_;
};

}  // namespace puna::cuda
