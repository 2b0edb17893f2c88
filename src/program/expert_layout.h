#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "program/plan.h"

namespace puna {

/// An expert's matrices, one after another.
struct SlotShape {
  SlotShape(const Experts& op, const Device& gpu);

  std::map<Weight, size_t> offsets;
  size_t bytes = 0;
};

/// What a cache of experts takes of the first device's memory.
struct ExpertLayout {
  /// The layers whose experts are of one size share their slots.
  struct Bank {
    size_t slot_bytes = 0;
    std::vector<size_t> ops;
    size_t experts = 0;
    size_t slots = 0;
  };

  /// `room` is what the device has left, which counts only where the plan gives no size.
  ExpertLayout(const Plan& plan, size_t room);

  /// 0 if there is to be no cache.
  size_t slot_bytes() const;
  size_t all_bytes() const { return slot_bytes() == 0 ? 0 : slot_bytes() + other_bytes; }

  std::vector<Bank> banks;
  RowCounts capacity;
  /// Without addresses, and with every cached matrix among the slotted ones.
  Bindings outline;
  size_t choices_bytes = 0;  // of the widest op, as is the next
  size_t rows_bytes = 0;
  size_t table_bytes = 0;
  size_t scratch_bytes = 0;  // 0 where that of the other steps is enough
  size_t other_bytes = 0;    // all those, and the experts' biases
};

}  // namespace puna
