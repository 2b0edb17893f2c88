#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "program/device.h"
#include "program/program.h"

// The three passes between a recorded program and its devices, in the order in which they run. Devices are listed
// by preference, and referred to by their index in that list.
namespace puna {

/// Replaces each fused op that the preferred device lacks by plainer ones, where it has all of those.
void expand_fused_ops(Program& program, const Device& preferred);

/// Consecutive ops on one device.
struct PlacedSegment {
  size_t device = 0;
  size_t first_op = 0;
  size_t end_op = 0;
  /// Values that the device does not hold yet, and gets before the segment starts.
  std::vector<Value> incoming;
};

struct Placement {
  std::vector<PlacedSegment> segments;
  std::vector<size_t> value_devices;   // by Value::id: where it is computed; inputs go to every device
  std::vector<size_t> stream_devices;  // by Stream::id
};

/// Puts each op on the first device that has it. All the ops of a stream go to one device, where it lives.
Placement place_ops(const Program& program, std::span<Device* const> devices);

/// Offsets into one buffer, which values share when their lifetimes do not meet. Every device uses the same plan.
/// No op's output overlaps its inputs, and the program's inputs and outputs stay put for the whole step.
struct ArenaPlan {
  std::vector<size_t> offsets;  // by Value::id
  size_t bytes = 0;
};

ArenaPlan plan_arena(const Program& program, const RowCounts& capacity);

}  // namespace puna
