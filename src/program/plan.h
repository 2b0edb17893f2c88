#pragma once

#include <span>
#include <vector>

#include "program/passes.h"

namespace puna {

/// A program after its passes: all that is known before any memory is taken.
struct Plan {
  Plan(Program recorded, std::span<Device* const> preferred_devices, const RowCounts& row_capacity);

  /// The bytes on a device of one block of a group: its streams there, side by side.
  size_t block_bytes(size_t device, size_t group) const;
  /// Without the cache of experts; see ExpertLayout.
  Footprint footprint(size_t device) const;
  /// Those whose home it is, and that it computes.
  std::vector<Op> ops_on(size_t device) const;
  std::span<const Op> ops(const PlacedSegment& segment) const;

  Program program;
  std::vector<Device*> devices;
  RowCounts capacity;
  Placement placement;
  std::optional<Streaming> streaming;
  std::optional<Caching> caching;
  ArenaPlan arena;
};

}  // namespace puna
