#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace puna::vulkan {

struct Access {
  uint64_t address;
  uint64_t bytes;
  bool writes;

  bool conflicts_with(const Access& other) const {
    return (writes || other.writes) && address < other.address + other.bytes && other.address < address + bytes;
  }
};

/// Commands may overlap or change places until a barrier comes between them.
class Hazards {
 public:
  /// Notes the next command. True if a barrier must come before it.
  bool add(std::span<const Access> accesses) {
    // A barrier now and then costs less than searching a long list.
    constexpr size_t most_open = 256;
    const bool needs_barrier =
        open_.size() > most_open || std::ranges::any_of(accesses, [&](const Access& access) {
          return std::ranges::any_of(open_, [&](const Access& earlier) { return access.conflicts_with(earlier); });
        });
    if (needs_barrier) open_.clear();
    open_.insert(open_.end(), accesses.begin(), accesses.end());
    return needs_barrier;
  }

  void clear() { open_.clear(); }

 private:
  std::vector<Access> open_;
};

}  // namespace puna::vulkan
