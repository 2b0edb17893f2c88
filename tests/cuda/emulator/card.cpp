#include "cuda/emulator/card.h"

#include <algorithm>
#include <utility>

#include "cuda/emulator/threads.h"

namespace puna::emulator {
namespace {

/// The least that the driver promises.
constexpr size_t alignment = 256;
constexpr size_t most_held_bytes = size_t{256} << 20;

}  // namespace

Card::Allocation::Allocation(size_t bytes) : size(bytes), pages((bytes + alignment - 1) / alignment * alignment) {
  std::ranges::fill(pages.bytes(), std::byte{0xff});
  pages.allow(false);
}

std::byte* Card::allocate(size_t bytes) {
  auto allocation = std::make_unique<Allocation>(bytes);
  std::byte* first = allocation->pages.bytes().data();
  allocations_[first] = std::move(allocation);
  taken_bytes_ += bytes;
  return first;
}

void Card::free(const std::byte* first) {
  const auto entry = allocations_.find(first);
  if (entry == allocations_.end()) fault("memory is freed that was never taken");
  taken_bytes_ -= entry->second->size;
  allocations_.erase(entry);
}

bool Card::holds(const std::byte* first, size_t bytes) const {
  const auto next = allocations_.upper_bound(first);
  return next != allocations_.begin() && first + bytes <= std::prev(next)->first + std::prev(next)->second->size;
}

void Card::add(std::function<void()> work, size_t held_bytes) {
  (capture ? *capture : queue_).push_back(std::move(work));
  held_bytes_ += held_bytes;
  if (held_bytes_ > most_held_bytes) finish();
}

void Card::finish() {
  if (capture) fault("the host waits for work that is only being recorded");
  run_to(end());
  held_bytes_ = 0;
}

void Card::run_to(size_t place) {
  if (done_ >= place) return;
  open([&] {
    while (done_ < place) {
      // The work may wait for another card, which may wait for an earlier place of this one.
      const std::function<void()> work = std::move(queue_.front());
      queue_.pop_front();
      ++done_;
      work();
    }
  });
}

void Card::open(const std::function<void()>& action) {
  const auto allow = [&](bool is_allowed) {
    for (const auto& [first, allocation] : allocations_) allocation->pages.allow(is_allowed);
  };
  if (openings_++ == 0) allow(true);
  action();
  if (--openings_ == 0) allow(false);
}

}  // namespace puna::emulator
