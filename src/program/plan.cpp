#include "program/plan.h"

#include <algorithm>

namespace puna {

Plan::Plan(Program recorded, std::span<Device* const> preferred_devices, const RowCounts& row_capacity)
    : program(std::move(recorded)),
      devices(preferred_devices.begin(), preferred_devices.end()),
      capacity(row_capacity) {
  expand_fused_ops(program, *devices.front());
  placement = place_ops(program, devices);
  streaming = place_large_steps(program, devices, placement);
  if (streaming && streaming->least_tokens > capacity.tokens) streaming.reset();
  caching = place_small_steps(program, devices, placement);
  arena = plan_arena(program, capacity);
}

size_t Plan::block_bytes(size_t device, size_t group) const {
  size_t bytes = 0;
  for (const Stream& stream : program.groups[group].streams) {
    if (placement.stream_devices[stream.id] == device) bytes += devices[device]->block_bytes(stream.shape);
  }
  return bytes;
}

Footprint Plan::footprint(size_t device) const {
  Bindings outline{.capacity = capacity};
  const Footprint own = devices[device]->footprint(ops_on(device), outline);
  if (device != 0 || !streaming) return own;
  for (const Op& op : streaming->moved) {
    for (const Weight& weight : multiplied_weights(op)) outline.lent.try_emplace(weight);
  }
  const Footprint moved = devices[device]->footprint(streaming->moved, outline);
  return {.weights = own.weights + moved.weights, .scratch = std::max(own.scratch, moved.scratch)};
}

std::vector<Op> Plan::ops_on(size_t device) const {
  std::vector<Op> placed;
  for (size_t index = 0; index < program.ops.size(); ++index) {
    if (placement.op_devices[index] == device && !is_exchange(program.ops[index])) placed.push_back(program.ops[index]);
  }
  return placed;
}

std::span<const Op> Plan::ops(const PlacedSegment& segment) const {
  return std::span(program.ops).subspan(segment.first_op, segment.end_op - segment.first_op);
}

}  // namespace puna
