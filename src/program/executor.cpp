#include "program/executor.h"

#include <algorithm>

namespace puna {

Executor::Executor(Plan plan, std::span<const size_t> group_blocks) : plan_(std::move(plan)) {
  for (size_t device = 0; device < plan_.devices.size(); ++device) memories_.push_back(allocate(device, group_blocks));
  for (const PlacedSegment& segment : plan_.placement.segments) {
    segments_.push_back(plan_.devices[segment.device]->prepare(plan_.ops(segment), memories_[segment.device].bindings));
  }
}

Executor::DeviceMemory Executor::allocate(size_t device, std::span<const size_t> group_blocks) const {
  Device& owner = *plan_.devices[device];
  DeviceMemory memory{.arena = owner.allocate(plan_.arena.bytes), .bindings = {.capacity = plan_.capacity}};
  for (const size_t offset : plan_.arena.offsets) memory.bindings.values.push_back(memory.arena->address() + offset);
  memory.bindings.streams.resize(static_cast<size_t>(program().stream_count));
  for (size_t group = 0; group < group_blocks.size(); ++group) {
    const size_t stride = plan_.block_bytes(device, group);
    memory.states.push_back({owner.allocate(stride * group_blocks[group]), stride});
    std::byte* first = memory.states.back().buffer->address();
    for (const Stream& stream : program().groups[group].streams) {
      if (plan_.placement.stream_devices[stream.id] != device) continue;
      memory.bindings.streams[stream.id] = {first, stride};
      first += owner.block_bytes(stream.shape);
    }
  }
  return memory;
}

void Executor::write(const Value& input, std::span<const std::byte> bytes, size_t first_row) {
  const size_t offset = plan_.arena.offsets[input.id] + first_row * input.width * sizeof(int32_t);
  for (const DeviceMemory& memory : memories_) memory.arena->write(offset, bytes);
}

void Executor::run(const RowCounts& rows) {
  rows_ = rows;
  for (size_t index = 0; index < segments_.size(); ++index) {
    const PlacedSegment& segment = plan_.placement.segments[index];
    for (const Value& value : segment.incoming) {
      memories_[segment.device].arena->write(plan_.arena.offsets[value.id], read_bytes(value));
    }
    segments_[index]->run(rows);
  }
}

std::span<const std::byte> Executor::read_bytes(const Value& value) {
  Buffer& arena = *memories_[plan_.placement.value_devices[value.id]].arena;
  return arena.read(plan_.arena.offsets[value.id], value.bytes(rows_));
}

std::span<const float> Executor::read(const Value& output) {
  const std::span<const std::byte> bytes = read_bytes(output);
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

size_t Executor::block_bytes(size_t group) const {
  size_t bytes = 0;
  for (const DeviceMemory& memory : memories_) bytes += memory.states[group].block_bytes;
  return bytes;
}

void Executor::read_block(size_t group, int32_t block, std::span<std::byte> into) {
  for (const DeviceMemory& memory : memories_) {
    const auto& [buffer, bytes] = memory.states[group];
    std::ranges::copy(buffer->read(static_cast<size_t>(block) * bytes, bytes), into.begin());
    into = into.subspan(bytes);
  }
}

void Executor::write_block(size_t group, int32_t block, std::span<const std::byte> from) {
  for (const DeviceMemory& memory : memories_) {
    const auto& [buffer, bytes] = memory.states[group];
    buffer->write(static_cast<size_t>(block) * bytes, from.first(bytes));
    from = from.subspan(bytes);
  }
}

void Executor::copy_block(size_t group, int32_t from, int32_t to) {
  for (const DeviceMemory& memory : memories_) {
    const auto& [buffer, bytes] = memory.states[group];
    buffer->copy(static_cast<size_t>(from) * bytes, static_cast<size_t>(to) * bytes, bytes);
  }
}

}  // namespace puna
