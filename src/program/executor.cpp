#include "program/executor.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"

namespace puna {
namespace {

class ExchangeSegment final : public Segment {
 public:
  ExchangeSegment(Exchange op, Peers& peers, const Peers::Places& places)
      : op_(std::move(op)), peers_(peers), places_(places) {}

  void run(const RowCounts& rows) override { peers_.exchange(op_, rows, places_); }

 private:
  Exchange op_;
  Peers& peers_;
  Peers::Places places_;
};

void finish_quietly(Device& device) {
  try {
    device.finish();
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
}

}  // namespace

Executor::Executor(Plan plan, std::span<const size_t> group_blocks, Peers* peers)
    : plan_(std::move(plan)), peers_(peers) {
  for (size_t device = 0; device < plan_.devices.size(); ++device) {
    memories_.push_back(allocate(device, group_blocks));
    plan_.devices[device]->load(plan_.ops_on(device), memories_.back().bindings);
  }
  segments_ = prepare(plan_.placement, memories_.front().bindings);
  if (plan_.streaming) prepare_streaming();
  // It comes last, since it may take all the memory that is left.
  if (plan_.caching) prepare_caching();
}

std::optional<LentMatrix> Executor::borrow(const Weight& weight) {
  std::optional<LentMatrix> matrix = plan_.devices.back()->lend(weight);
  if (!matrix) return std::nullopt;
  const auto [entry, is_new] = borrowed_.try_emplace(matrix->memory.data());
  if (is_new) entry->second = plan_.devices.front()->borrow(matrix->memory);
  if (entry->second) matrix->address = entry->second->address() + matrix->offset;
  return matrix;
}

void Executor::prepare_streaming() {
  Bindings bindings = memories_.front().bindings;
  for (const Op& op : plan_.streaming->moved) {
    for (const Weight& weight : multiplied_weights(op)) {
      const std::optional<LentMatrix> matrix = borrow(weight);
      if (!matrix || matrix->address == nullptr) {
        borrowed_.clear();
        return log::info("{} cannot read the weights in the host's memory, so long prompts are slower",
                         plan_.devices.front()->name());
      }
      bindings.lent[weight] = *matrix;
    }
  }
  plan_.devices.front()->load(plan_.streaming->moved, bindings);
  streamed_segments_ = prepare(plan_.streaming->placement, bindings);
}

void Executor::prepare_caching() {
  const bool is_sized = program().host_share.expert_cache.bytes.has_value();
  const ExpertLayout layout(plan_, plan_.devices.front()->free_bytes());
  if (layout.slot_bytes() == 0) {
    return log::info("there is no expert cache, since {} less than one expert",
                     is_sized ? "--moe-cache-mib is" : "the model and its context leave the GPU room for");
  }
  try {
    cache_ =
        std::make_unique<ExpertCache>(plan_, layout, memories_.front().bindings,
                                      ExpertCache::Surroundings{[this](const Weight& weight) { return borrow(weight); },
                                                                [this](const Value& value) { return read(value); }});
  } catch (const Error& error) {
    if (is_sized) fail("cannot make the expert cache that --moe-cache-mib asks for: {}", error.what());
    return log::info("there is no expert cache, since {}", error.what());
  }
  cached_segments_ = prepare(plan_.caching->placement, cache_->bindings(), cache_.get());
}

std::vector<std::unique_ptr<Segment>> Executor::prepare(const Placement& placement, const Bindings& first_bindings,
                                                        ExpertCache* cache) const {
  std::vector<std::unique_ptr<Segment>> segments;
  for (const PlacedSegment& segment : placement.segments) {
    if (const auto* exchange = std::get_if<Exchange>(&program().ops[segment.first_op])) {
      const Peers::Places places{.arena = memories_[segment.device].arena.get(),
                                 .is_host = plan_.devices[segment.device]->is_host(),
                                 .input = exchange->input ? plan_.arena.offsets[exchange->input.id] : 0,
                                 .output = plan_.arena.offsets[exchange->output.id]};
      segments.push_back(std::make_unique<ExchangeSegment>(*exchange, *peers_, places));
      continue;
    }
    if (cache != nullptr && plan_.caching->cached.contains(segment.first_op)) {
      segments.push_back(cache->segment(segment.first_op));
      continue;
    }
    const Bindings& bindings = segment.device == 0 ? first_bindings : memories_[segment.device].bindings;
    segments.push_back(plan_.devices[segment.device]->prepare(plan_.ops(segment), bindings));
  }
  return segments;
}

Executor::DeviceMemory Executor::allocate(size_t device, std::span<const size_t> group_blocks) const {
  Device& owner = *plan_.devices[device];
  DeviceMemory memory{.arena = owner.allocate(plan_.arena.bytes),
                      .scratch = owner.allocate(plan_.footprint(device).scratch)};
  memory.bindings = {.capacity = plan_.capacity, .scratch = memory.scratch->address()};
  for (const size_t offset : plan_.arena.offsets) memory.bindings.values.push_back(memory.arena->address() + offset);
  memory.bindings.streams.resize(static_cast<size_t>(program().stream_count));
  for (size_t group = 0; group < group_blocks.size(); ++group) {
    std::vector<Stream> streams = program().groups[group].streams;
    std::erase_if(streams, [&](const Stream& stream) { return plan_.placement.stream_devices[stream.id] != device; });
    const size_t most_stride = owner.most_buffer_bytes() / std::max<size_t>(group_blocks[group], 1);
    for (size_t first = 0, end = 0; first < streams.size();) {
      const auto bytes = [&](size_t index) { return owner.block_bytes(streams[index].shape); };
      size_t stride = bytes(end++);
      while (end < streams.size() && stride + bytes(end) <= most_stride) stride += bytes(end++);
      memory.states.push_back({group, owner.allocate(stride * group_blocks[group]), stride});
      for (std::byte* next = memory.states.back().buffer->address(); first < end; next += bytes(first++))
        memory.bindings.streams[streams[first].id] = {next, stride};
    }
  }
  return memory;
}

void Executor::write(const Value& input, std::span<const std::byte> bytes, size_t first_row) {
  const size_t offset = plan_.arena.offsets[input.id] + first_row * input.width * sizeof(int32_t);
  for (const DeviceMemory& memory : memories_) memory.arena->write(offset, bytes);
}

void Executor::run(const RowCounts& rows, Stage stage) {
  rows_[static_cast<size_t>(stage)] = rows;
  try {
    start_segments(rows, stage);
  } catch (...) {
    // What a GPU has been given must not meet the next step, or outlive its buffers.
    for (Device* device : plan_.devices) finish_quietly(*device);
    throw;
  }
  for (Device* device : plan_.devices) device->finish();
  if (is_cached(stage)) cache_->grow();
}

void Executor::start_segments(const RowCounts& rows, Stage stage) {
  const auto& segments = is_cached(stage) ? cached_segments_ : is_streamed(stage) ? streamed_segments_ : segments_;
  for (size_t index = 0; index < segments.size(); ++index) {
    const PlacedSegment& segment = placement(stage).segments[index];
    if (segment.stage != stage) continue;
    for (const Value& value : segment.incoming) {
      memories_[segment.device].arena->write(plan_.arena.offsets[value.id], std::as_bytes(read(value)));
    }
    segments[index]->run(rows);
  }
}

std::span<const float> Executor::read(const Value& output, size_t first_row, size_t most_rows) {
  Buffer& arena = *memories_[placement(output.stage).value_devices[output.id]].arena;
  const size_t count = std::min(most_rows, rows(output.stage)[output.rows] - first_row) * output.width;
  const size_t offset = plan_.arena.offsets[output.id] + first_row * output.width * sizeof(float);
  return {reinterpret_cast<const float*>(arena.read(offset, count * sizeof(float)).data()), count};
}

template <typename Visit>
void Executor::for_each_state(size_t group, const Visit& visit) const {
  for (const DeviceMemory& memory : memories_) {
    for (const State& state : memory.states) {
      if (state.group == group) visit(*state.buffer, state.block_bytes);
    }
  }
}

size_t Executor::block_bytes(size_t group) const {
  size_t total = 0;
  for_each_state(group, [&](Buffer& /*buffer*/, size_t bytes) { total += bytes; });
  return total;
}

void Executor::read_block(size_t group, int32_t block, std::span<std::byte> into) {
  for_each_state(group, [&](Buffer& buffer, size_t bytes) {
    std::ranges::copy(buffer.read(static_cast<size_t>(block) * bytes, bytes), into.begin());
    into = into.subspan(bytes);
  });
}

void Executor::write_block(size_t group, int32_t block, std::span<const std::byte> from) {
  for_each_state(group, [&](Buffer& buffer, size_t bytes) {
    buffer.write(static_cast<size_t>(block) * bytes, from.first(bytes));
    from = from.subspan(bytes);
  });
}

void Executor::copy_block(size_t group, int32_t from, int32_t to) {
  for_each_state(group, [&](Buffer& buffer, size_t bytes) {
    buffer.copy(static_cast<size_t>(from) * bytes, static_cast<size_t>(to) * bytes, bytes);
  });
}

}  // namespace puna
