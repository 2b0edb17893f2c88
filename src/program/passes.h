#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "program/device.h"
#include "program/program.h"

// The three passes between a recorded program and its devices, in the order in which they run. Devices are listed
// by preference, and referred to by their index in that list.
namespace puna {

/// Replaces each fused op that the preferred device lacks by plainer ones, where it has all of those.
void expand_fused_ops(Program& program, const Device& preferred);

/// The plainer ops that write an op's outputs, or the op itself.
std::vector<Op> plain_form(Program& program, const Op& op);

/// Consecutive ops of one stage on one device, or one Exchange.
struct PlacedSegment {
  size_t device = 0;
  Stage stage = Stage::main;
  size_t first_op = 0;
  size_t end_op = 0;
  /// Values that the device does not hold yet, and gets before the segment starts.
  std::vector<Value> incoming;
};

struct Placement {
  std::vector<PlacedSegment> segments;
  std::vector<size_t> op_devices;
  std::vector<size_t> value_devices;   // by Value::id: where it is computed; inputs go to every device
  std::vector<size_t> stream_devices;  // by Stream::id; past the last for one that no op uses
};

/// An op goes where its weights are, or without any, where its input is; if that device lacks it, to the first that
/// has it. All the ops of a stream go to one device, where it lives.
Placement place_ops(const Program& program, std::span<Device* const> devices);

/// For steps so large that fetching a matrix takes less time than the host would for the product.
struct Streaming {
  size_t least_tokens = 0;
  Placement placement;
  std::vector<Op> moved;  // from the host to the first device
};

/// Nothing if the host has no matrix to lend.
std::optional<Streaming> place_large_steps(const Program& program, std::span<Device* const> devices,
                                           const Placement& homes);

/// For steps so small that the first device is better off keeping some of the host's experts than fetching them.
struct Caching {
  static constexpr size_t most_tokens = 31;
  Placement placement;
  std::set<size_t> cached;  // ops, each a segment of its own, whose results are on the first device
  std::vector<Op> moved;    // those, and the ops without weights that follow them there
};

/// Nothing if no cache is wanted, or the host has no experts that the first device could compute.
std::optional<Caching> place_small_steps(const Program& program, std::span<Device* const> devices,
                                         const Placement& homes);

/// Offsets into one buffer, which values share when their lifetimes do not meet. Every device uses the same plan.
/// No op's output overlaps its inputs, and the program's inputs and outputs stay put for the whole step.
struct ArenaPlan {
  std::vector<size_t> offsets;  // by Value::id
  size_t bytes = 0;
};

ArenaPlan plan_arena(const Program& program, const RowCounts& capacity);

}  // namespace puna
