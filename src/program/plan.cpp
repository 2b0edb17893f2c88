#include "program/plan.h"

namespace puna {

Plan::Plan(Program recorded, std::span<Device* const> preferred_devices, const RowCounts& row_capacity)
    : program(std::move(recorded)),
      devices(preferred_devices.begin(), preferred_devices.end()),
      capacity(row_capacity) {
  expand_fused_ops(program, *devices.front());
  placement = place_ops(program, devices);
  arena = plan_arena(program, capacity);
}

size_t Plan::block_bytes(size_t device, size_t group) const {
  size_t bytes = 0;
  for (const Stream& stream : program.groups[group].streams) {
    if (placement.stream_devices[stream.id] == device) bytes += devices[device]->block_bytes(stream.shape);
  }
  return bytes;
}

size_t Plan::weight_bytes(size_t device) const {
  std::vector<Op> placed;
  for (const PlacedSegment& segment : placement.segments) {
    if (segment.device == device) placed.insert(placed.end(), ops(segment).begin(), ops(segment).end());
  }
  return devices[device]->weight_bytes(placed);
}

std::span<const Op> Plan::ops(const PlacedSegment& segment) const {
  return std::span(program.ops).subspan(segment.first_op, segment.end_op - segment.first_op);
}

}  // namespace puna
