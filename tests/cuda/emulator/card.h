#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "cuda/emulator/pages.h"

namespace puna::emulator {

using Work = std::deque<std::function<void()>>;

/// A card's memory and its one queue. Work runs as late as it may, and only then can the memory be touched, so that
/// the host can neither use a result too soon nor follow a pointer of the card's.
class Card {
 public:
  size_t taken_bytes() const { return taken_bytes_; }
  /// Full of garbage.
  std::byte* allocate(size_t bytes);
  void free(const std::byte* first);
  /// Whether the range lies in one allocation.
  bool holds(const std::byte* first, size_t bytes) const;

  /// `held_bytes` is what the work keeps until it has run.
  void add(std::function<void()> work, size_t held_bytes = 0);
  void finish();
  /// A place in the queue: all that has been added so far.
  size_t end() const { return done_ + queue_.size(); }
  /// Runs no more than it must, so that a card that another should have waited for is still behind.
  void run_to(size_t place);
  /// With the memory open to the action.
  void open(const std::function<void()>& action);

  /// While it is set, work goes here and does not run.
  std::optional<Work> capture;

 private:
  struct Allocation {
    explicit Allocation(size_t bytes);

    size_t size;
    Pages pages;
  };

  std::map<const std::byte*, std::unique_ptr<Allocation>> allocations_;
  size_t taken_bytes_ = 0;
  Work queue_;
  size_t done_ = 0;
  size_t openings_ = 0;
  size_t held_bytes_ = 0;
};

}  // namespace puna::emulator
