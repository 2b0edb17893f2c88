#include <algorithm>
#include <set>

#include "base/error.h"
#include "program/passes.h"

namespace puna {
namespace {

size_t choose_device(std::span<const Op* const> ops, std::span<Device* const> devices) {
  for (size_t index = 0; index < devices.size(); ++index) {
    if (std::ranges::all_of(ops, [&](const Op* op) { return devices[index]->supports(*op); })) return index;
  }
  fail("no device can run the op \"{}\"", op_name(*ops.front()));
}

std::vector<size_t> place_streams(const Program& program, std::span<Device* const> devices) {
  std::vector<std::vector<const Op*>> users(static_cast<size_t>(program.stream_count));
  for (const Op& op : program.ops) {
    for (const Stream& stream : operands(op).streams) users[stream.id].push_back(&op);
  }
  std::vector<size_t> homes(users.size());
  std::ranges::transform(users, homes.begin(), [&](const auto& ops) { return choose_device(ops, devices); });
  return homes;
}

}  // namespace

Placement place_ops(const Program& program, std::span<Device* const> devices) {
  Placement placement{.value_devices = std::vector<size_t>(static_cast<size_t>(program.value_count)),
                      .stream_devices = place_streams(program, devices)};
  std::vector<std::set<int>> held(devices.size());
  for (std::set<int>& values : held) {
    for (const auto& [name, value] : program.inputs) values.insert(value.id);
  }
  for (size_t index = 0; index < program.ops.size(); ++index) {
    const Op* op = &program.ops[index];
    const Operands used = operands(*op);
    const size_t device =
        used.streams.empty() ? choose_device({&op, 1}, devices) : placement.stream_devices[used.streams.front().id];
    if (placement.segments.empty() || placement.segments.back().device != device) {
      placement.segments.push_back({.device = device, .first_op = index});
    }
    PlacedSegment& segment = placement.segments.back();
    segment.end_op = index + 1;
    for (const Value& value : used.reads) {
      if (held[device].insert(value.id).second) segment.incoming.push_back(value);
    }
    for (const Value& value : used.writes) {
      held[device].insert(value.id);
      placement.value_devices[value.id] = device;
    }
  }
  return placement;
}

}  // namespace puna
