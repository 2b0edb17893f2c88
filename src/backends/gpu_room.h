#pragma once

#include <algorithm>
#include <cstddef>

#include "backends/devices.h"

namespace puna {

/// The part of a GPU's memory that one model may take. Plans are made from one reading, whatever other programs do
/// meanwhile.
class GpuRoom {
 public:
  GpuRoom(const GpuOptions& options, size_t reported_free)
      : margin_(options.margin), most_bytes_(options.most_bytes), spare_(beyond_margin(reported_free)) {}

  /// It takes a new reading, since to open the GPU has cost the other processes memory too.
  void share_among(size_t processes, size_t taken, size_t reported_free) {
    spare_ = beyond_margin(reported_free + taken) / processes;
  }

  size_t free_bytes(size_t taken) const {
    const size_t room = std::min(spare_, most_bytes_);
    return room - std::min(room, taken);
  }
  size_t unclaimed_bytes(size_t taken, size_t reported_free) const {
    return std::min(free_bytes(taken), beyond_margin(reported_free));
  }

 private:
  size_t beyond_margin(size_t free) const { return free - std::min(free, margin_); }

  size_t margin_;
  size_t most_bytes_;
  size_t spare_;
};

}  // namespace puna
