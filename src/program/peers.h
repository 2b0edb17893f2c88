#pragma once

#include "program/device.h"

namespace puna {

/// The other members of a split model, as the executor of one share reaches them.
class Peers {
 public:
  /// Where the values of an Exchange are.
  struct Places {
    Buffer* arena = nullptr;
    bool is_host = true;
    size_t input = 0;  // offsets
    size_t output = 0;
  };

  virtual ~Peers() = default;
  /// It takes effect in the order of the device's other work. Every member that takes part makes the same calls in
  /// the same order.
  virtual void exchange(const Exchange& op, const RowCounts& rows, const Places& places) = 0;
};

}  // namespace puna
