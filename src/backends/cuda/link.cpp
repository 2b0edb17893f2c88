#include "backends/cuda/link.h"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>

#include "backends/cuda/nccl.h"
#include "base/error.h"
#include "base/log.h"

namespace puna::cuda {
namespace {

/// Bytes on their way, in memory of the sender's. They need a place of their own, since the sender goes on before it is
/// known where the receiver wants them.
struct Parcel {
  Memory memory;
  size_t capacity = 0;
  size_t bytes = 0;
  Handle<CUevent> filled;   // in the sender's queue
  Handle<CUevent> emptied;  // in the receiver's; null until it first is
};

/// From one card to another. Parcels move between lists, oldest first, so that nothing is allocated once there are
/// enough.
struct Way {
  std::list<Parcel> sent;
  std::list<Parcel> received;
};

/// What the links of some cards share. Its mutex is never held across a call that could wait for one card's queue,
/// apart from NCCL's, during which all members are here.
class Junction {
 public:
  explicit Junction(std::span<Gpu* const> gpus)
      : gpus_(gpus.begin(), gpus.end()), ways_(gpus.size() * gpus.size()), parts_(gpus.size()) {
    for (const Gpu* gpu : gpus) {
      for (const Gpu* other : gpus) gpu->open_way_to(*other);
    }
  }

  ~Junction() {
    // A card may still be reading another's parcel.
    for (const Gpu* gpu : gpus_) {
      try {
        gpu->finish();
      } catch (const Error& error) {
        log::debug("{}", error.what());
      }
    }
  }
  Junction(const Junction&) = delete;
  Junction& operator=(const Junction&) = delete;

  bool can_sum() {
    const std::scoped_lock lock(mutex_);
    if (!has_tried_nccl_) {
      has_tried_nccl_ = true;
      try {
        nccl_.emplace(gpus_);
      } catch (const Error& error) {
        log::info("sums between the GPUs go through the host, without NCCL: {}", error.what());
      }
    }
    return nccl_.has_value();
  }

  /// The last to arrive starts the sum for all. So no card ever waits for a member that has failed before its call, and
  /// no thread is within NCCL when another aborts it.
  void sum(size_t member, const Nccl::Part& part) {
    std::unique_lock lock(mutex_);
    require_unbroken();
    if (!nccl_) fail("these GPUs cannot sum without the host");
    parts_[member] = part;
    const uint64_t round = sums_;
    if (++arrived_ < gpus_.size()) return wait(lock, [&] { return sums_ > round; });
    try {
      if (part.floats > 0) nccl_->sum(parts_);
    } catch (const Error&) {
      break_off();
      throw;
    }
    arrived_ = 0;
    ++sums_;
    changed_.notify_all();
  }

  void send(size_t from, size_t to, const std::byte* source, size_t bytes) {
    Gpu& gpu = *gpus_[from];
    Way& way = ways_[from * gpus_.size() + to];
    std::list<Parcel> own;
    {
      const std::scoped_lock lock(mutex_);
      require_unbroken();
      const auto fitting = std::ranges::find_if(way.received, [&](const Parcel& old) { return old.capacity >= bytes; });
      if (fitting != way.received.end()) own.splice(own.end(), way.received, fitting);
    }
    if (own.empty()) own.push_back(make_parcel(gpu, bytes));
    Parcel& parcel = own.front();
    if (parcel.emptied) gpu.wait_for(parcel.emptied);
    parcel.bytes = bytes;
    gpu.copy(source, parcel.memory.get(), bytes);
    gpu.mark(parcel.filled);
    const std::scoped_lock lock(mutex_);
    way.sent.splice(way.sent.end(), own);
    changed_.notify_all();
  }

  void receive(size_t from, size_t to, std::byte* target, size_t bytes) {
    const Gpu& gpu = *gpus_[to];
    Way& way = ways_[from * gpus_.size() + to];
    std::unique_lock lock(mutex_);
    require_unbroken();
    wait(lock, [&] { return !way.sent.empty(); });
    // It stays in its list, since only its card's own thread may free it.
    Parcel& parcel = way.sent.front();
    lock.unlock();
    if (parcel.bytes != bytes)
      fail("{} expected {} bytes from {}, but got {}", gpu.name(), bytes, gpus_[from]->name(), parcel.bytes);
    if (!parcel.emptied) parcel.emptied = gpu.make_event();
    gpu.wait_for(parcel.filled);
    gpu.copy_from(*gpus_[from], parcel.memory.get(), target, bytes);
    gpu.mark(parcel.emptied);
    lock.lock();
    way.received.splice(way.received.end(), way.sent, way.sent.begin());
  }

  void abandon() {
    const std::scoped_lock lock(mutex_);
    break_off();
  }

 private:
  /// Sizes are rounded up, so that steps which grow do not each leave a parcel behind.
  static Parcel make_parcel(Gpu& gpu, size_t bytes) {
    const size_t capacity = std::bit_ceil(bytes);
    Parcel parcel{.memory = gpu.allocate(capacity), .capacity = capacity, .filled = gpu.make_event()};
    if (!parcel.memory) {
      fail("{} lacks the {} of memory for what it hands to the next GPU; raise --fit-target, or lower -ub", gpu.name(),
           format_bytes(capacity));
    }
    return parcel;
  }

  void require_unbroken() const {
    if (is_abandoned_) fail("another GPU of this model has failed");
  }

  template <typename Condition>
  void wait(std::unique_lock<std::mutex>& lock, const Condition& is_met) {
    changed_.wait(lock, [&] { return is_abandoned_ || is_met(); });
    require_unbroken();
  }

  void break_off() {
    is_abandoned_ = true;
    changed_.notify_all();
    if (nccl_) nccl_->abort();
  }

  std::vector<Gpu*> gpus_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_abandoned_ = false;
  std::vector<Way> ways_;  // by sender and receiver
  bool has_tried_nccl_ = false;
  std::optional<Nccl> nccl_;
  std::vector<Nccl::Part> parts_;
  size_t arrived_ = 0;
  uint64_t sums_ = 0;
};

class Link final : public GpuLink {
 public:
  Link(std::shared_ptr<Junction> junction, size_t member) : junction_(std::move(junction)), member_(member) {}

  bool can_sum() const override { return junction_->can_sum(); }
  void sum(const std::byte* input, std::byte* output, size_t floats) override {
    junction_->sum(member_, {input, output, floats});
  }
  void send(size_t to, const std::byte* source, size_t bytes) override { junction_->send(member_, to, source, bytes); }
  void receive(size_t from, std::byte* target, size_t bytes) override {
    junction_->receive(from, member_, target, bytes);
  }
  void abandon() override { junction_->abandon(); }

 private:
  std::shared_ptr<Junction> junction_;
  size_t member_;
};

}  // namespace

std::vector<std::unique_ptr<GpuLink>> make_links(std::span<Gpu* const> gpus) {
  const auto junction = std::make_shared<Junction>(gpus);
  std::vector<std::unique_ptr<GpuLink>> links;
  links.reserve(gpus.size());
  for (size_t member = 0; member < gpus.size(); ++member) links.push_back(std::make_unique<Link>(junction, member));
  return links;
}

}  // namespace puna::cuda
