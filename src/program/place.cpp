#include <algorithm>
#include <set>

#include "base/error.h"
#include "program/passes.h"

namespace puna {
namespace {

constexpr size_t nowhere = SIZE_MAX;
/// A bus carries weights about as fast as a CPU multiplies them by this many rows.
constexpr size_t least_streamed_rows = 32;
static_assert(Caching::most_tokens < least_streamed_rows);

size_t choose_device(std::span<const Op* const> ops, std::span<Device* const> devices, size_t wanted) {
  const auto has_all = [&](const Device* device) {
    return std::ranges::all_of(ops, [&](const Op* op) { return device->supports(*op); });
  };
  if (has_all(devices[wanted])) return wanted;
  const auto able = std::ranges::find_if(devices, has_all);
  if (able == devices.end()) fail("no device can run the op \"{}\"", op_name(*ops.front()));
  return static_cast<size_t>(able - devices.begin());
}

/// Fills in the segments and the values' devices, from those of the ops.
void cut_segments(const Program& program, size_t device_count, Placement& placement,
                  const std::set<size_t>& cached = {}) {
  const auto stands_alone = [&](size_t index) { return is_exchange(program.ops[index]) || cached.contains(index); };
  placement.segments.clear();
  std::vector<std::set<int>> held(device_count);
  for (std::set<int>& values : held) {
    for (const auto& [name, value] : program.inputs) values.insert(value.id);
  }
  for (size_t index = 0; index < program.ops.size(); ++index) {
    const Operands used = operands(program.ops[index]);
    const size_t device = placement.op_devices[index];
    const Stage stage = stage_of(program.ops[index]);
    if (index == 0 || placement.segments.back().device != device || placement.segments.back().stage != stage ||
        stands_alone(index) || stands_alone(index - 1)) {
      placement.segments.push_back({.device = device, .stage = stage, .first_op = index});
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
}

}  // namespace

Placement place_ops(const Program& program, std::span<Device* const> devices) {
  const size_t host = devices.size() - 1;
  const auto is_kept = [&](const Weight& weight) { return program.host_share.weights.contains(weight->name); };
  std::vector<std::vector<const Op*>> users(static_cast<size_t>(program.stream_count));
  for (const Op& op : program.ops) {
    for (const Stream& stream : operands(op).streams) users[stream.id].push_back(&op);
  }
  // Inputs are everywhere, so an op that reads only those goes to the first device.
  Placement placement{.value_devices = std::vector<size_t>(static_cast<size_t>(program.value_count)),
                      .stream_devices = std::vector<size_t>(users.size(), nowhere)};
  for (const Op& op : program.ops) {
    if (const auto* exchange = std::get_if<Exchange>(&op)) {
      // GPUs reach each other directly only if all agree on where the values are. What is collected is for the host.
      placement.value_devices[exchange->output.id] = exchange->kind == Exchange::Kind::collect ? host : 0;
      placement.op_devices.push_back(placement.value_devices[exchange->output.id]);
      continue;
    }
    const Operands used = operands(op);
    size_t device = used.weights.empty()                         ? placement.value_devices[used.reads.front().id]
                    : std::ranges::any_of(used.weights, is_kept) ? host
                                                                 : 0;
    if (used.streams.empty()) {
      device = choose_device(std::array{&op}, devices, device);
    } else {
      const int stream = used.streams.front().id;
      size_t& home = placement.stream_devices[stream];
      if (home == nowhere) home = choose_device(users[stream], devices, program.host_share.has_state ? host : device);
      device = home;
    }
    placement.op_devices.push_back(device);
    for (const Value& value : used.writes) placement.value_devices[value.id] = device;
  }
  cut_segments(program, devices.size(), placement);
  return placement;
}

std::optional<Streaming> place_large_steps(const Program& program, std::span<Device* const> devices,
                                           const Placement& homes) {
  if (!program.host_share.lends || !devices.front()->can_borrow()) return std::nullopt;
  Streaming streaming{.placement = homes};
  for (size_t index = 0; index < program.ops.size(); ++index) {
    const Op& op = program.ops[index];
    const Operands used = operands(op);
    // A step reads only a few rows of a table, and only a few of its tokens have outputs.
    if (homes.op_devices[index] == 0 || !used.streams.empty() || std::holds_alternative<Embed>(op) || is_exchange(op) ||
        used.writes.front().rows != Rows::tokens || !devices.front()->supports(op)) {
      continue;
    }
    streaming.placement.op_devices[index] = 0;
    streaming.moved.push_back(op);
    if (multiplied_weights(op).empty()) continue;
    streaming.least_tokens = std::max(streaming.least_tokens, least_streamed_rows);
    // Each expert gets only its share of the rows, and a CPU is slower at so few.
    if (const auto* experts = std::get_if<Experts>(&op)) {
      streaming.least_tokens =
          std::max(streaming.least_tokens, least_streamed_rows / 2 * experts->up->shape[0] / experts->choices.width);
    }
  }
  if (streaming.least_tokens == 0) return std::nullopt;
  cut_segments(program, devices.size(), streaming.placement);
  return streaming;
}

std::optional<Caching> place_small_steps(const Program& program, std::span<Device* const> devices,
                                         const Placement& homes) {
  const Device& first = *devices.front();
  const std::optional<size_t> bytes = program.host_share.expert_cache.bytes;
  // What an integrated GPU has left is what the host has left, and a second copy there is seldom wanted.
  if (bytes ? *bytes == 0 : first.is_integrated()) return std::nullopt;
  Caching caching{.placement = homes};
  std::set<int> results;  // of the ops that have moved
  for (size_t index = 0; index < program.ops.size(); ++index) {
    const Op& op = program.ops[index];
    if (homes.op_devices[index] == 0 || is_exchange(op) || !first.supports(op)) continue;
    const Operands used = operands(op);
    const auto* experts = std::get_if<Experts>(&op);
    if (experts != nullptr && first.expert_bytes(*experts->up) > 0) {
      caching.cached.insert(index);
    } else if (!used.weights.empty() || !used.streams.empty() || !results.contains(used.reads.front().id)) {
      continue;
    }
    caching.placement.op_devices[index] = 0;
    caching.moved.push_back(op);
    for (const Value& value : used.writes) results.insert(value.id);
  }
  if (caching.cached.empty()) return std::nullopt;
  cut_segments(program, devices.size(), caching.placement, caching.cached);
  return caching;
}

}  // namespace puna
