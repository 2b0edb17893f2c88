#include "backends/vulkan/device.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <mutex>

#include "backends/gpu_room.h"
#include "backends/op_cost.h"
#include "backends/vulkan/encoder.h"
#include "backends/vulkan/queue.h"
#include "base/log.h"

namespace puna::vulkan {
namespace {

/// Each thread of a team keeps its share of a column in registers.
constexpr size_t most_state_size = 256;
constexpr size_t most_taps = 64;

/// Multiplications. Drivers reset a GPU after as little as two seconds, and a slow one does 10^11 in a second.
constexpr double most_piece_work = 5e10;

double most_work(const Op& op, const RowCounts& rows) {
  double each_row = 0;
  for (const Weight& matrix : multiplied_weights(op)) each_row += static_cast<double>(matrix->elements());
  if (const auto* experts = std::get_if<Experts>(&op))
    each_row *= static_cast<double>(experts->choices.width) / static_cast<double>(experts->up->shape[0]);
  if (const auto* attention = std::get_if<Attention>(&op)) {
    const size_t window = attention->stream.shape.window == 0 ? SIZE_MAX : attention->stream.shape.window;
    const size_t keys = std::min(attention->stream.blocks.width * page_tokens, window);
    each_row = static_cast<double>(keys * (attention->queries.width + attention->output.width));
  }
  return each_row * static_cast<double>(rows[operands(op).writes.front().rows]);
}

/// An open card, with what its buffers and segments share.
struct Gpu {
  Gpu(const Card& card, std::string name) : context(card, std::move(name)), pipelines(context), queue(context) {}

  /// Mapped, if the card's memory is the host's.
  Memory allocate(size_t bytes) {
    Memory memory(new Allocation(context, bytes, context.memory_types().own, context.card.is_unified()),
                  [this](const Allocation* own) {
                    taken_bytes -= own->size;
                    delete own;
                  });
    taken_bytes += memory->size;
    std::erase_if(buffers, [](const auto& entry) { return entry.second.expired(); });
    buffers[memory->address] = memory;
    return memory;
  }

  /// The buffer that holds an address, and the offset in it.
  std::pair<Memory, size_t> find(const std::byte* pointer) const {
    const auto address = reinterpret_cast<Address>(pointer);
    const auto& [first, memory] = *std::prev(buffers.upper_bound(address));
    return {memory.lock(), address - first};
  }

  /// Through `landing`, which is made larger if need be.
  std::span<const std::byte> read(const Memory& memory, size_t offset, size_t size, Memory& landing) {
    if (!landing || landing->size < size) {
      const size_t bytes = std::max(size, std::min(landing ? 2 * landing->size : 0, memory->size));
      landing = std::make_shared<Allocation>(context, bytes, context.memory_types().download, true);
    }
    queue.copy(memory, offset, landing, 0, size);
    queue.finish();
    return {landing->mapping, size};
  }

  size_t taken_bytes = 0;
  Context context;
  GpuWeights weights{{panel_rows, panel_bytes}};
  std::map<Address, std::weak_ptr<const Allocation>> buffers;
  std::vector<Memory> weight_memory;
  Pipelines pipelines;
  Queue queue;  // last, since it waits for all that uses the others
};

class VulkanBuffer final : public Buffer {
 public:
  VulkanBuffer(Gpu& gpu, size_t bytes) : gpu_(gpu), memory_(gpu.allocate(bytes)) { gpu.queue.clear(memory_); }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): only shaders follow it
  std::byte* address() override { return reinterpret_cast<std::byte*>(memory_->address); }
  void write(size_t offset, std::span<const std::byte> bytes) override { gpu_.queue.write(memory_, offset, bytes); }
  void copy(size_t from, size_t to, size_t size) override { gpu_.queue.copy(memory_, from, memory_, to, size); }
  std::span<const std::byte> read(size_t offset, size_t size) override {
    return gpu_.read(memory_, offset, size, landing_);
  }

 private:
  Gpu& gpu_;
  Memory memory_;
  Memory landing_;
};

class VulkanSegment final : public Segment {
 public:
  VulkanSegment(const Device& device, Gpu& gpu, std::span<const Op> ops, Bindings bindings, Profile* profile)
      : device_(device), gpu_(gpu), ops_(ops.begin(), ops.end()), bindings_(std::move(bindings)), profile_(profile) {}

  void run(const RowCounts& rows) override {
    if (profile_ != nullptr) return run_timed(rows);
    // A prompt's size seldom comes again. In a step with drafts every row is wanted, and few sizes are common.
    constexpr size_t most_drafts = 16;
    constexpr size_t most_kept = 64;
    if (kept_.size() > most_kept) kept_.clear();
    std::vector<Commands> once;
    const bool is_common = rows.tokens <= rows.sequences + (rows.outputs == rows.tokens ? most_drafts : 0);
    std::vector<Commands>& pieces = is_common ? kept_[{rows.tokens, rows.outputs, rows.sequences}] : once;
    if (pieces.empty()) pieces = record(rows);
    for (const Commands& piece : pieces) gpu_.queue.run(piece);
  }

 private:
  /// In one piece, unless that is so much work that a driver might take it for a hang.
  std::vector<Commands> record(const RowCounts& rows) const {
    std::vector<Commands> pieces;
    for (std::span<const Op> rest = ops_; !rest.empty();) {
      size_t count = 1;
      double work = most_work(rest.front(), rows);
      while (count < rest.size() && (work += most_work(rest[count], rows)) <= most_piece_work) ++count;
      pieces.push_back(gpu_.queue.record(recording(rest.first(count), rows)));
      rest = rest.subspan(count);
    }
    if (pieces.size() > 1)
      log::debug("a step of {} tokens goes to {} in {} pieces", rows.tokens, device_.name(), pieces.size());
    return pieces;
  }

  Recording recording(std::span<const Op> ops, const RowCounts& rows) const {
    return [this, ops, rows](VkCommandBuffer commands) {
      Encoder encoder({gpu_.context.card, gpu_.weights, &gpu_.pipelines, commands}, bindings_, rows);
      for (const Op& op : ops) encoder.add(op);
    };
  }

  void run_timed(const RowCounts& rows) {
    Memory landing;
    for (const Op& op : ops_) {
      const OpCost cost = op_cost(op, device_, rows, [&](const Value& value) {
        const auto [memory, offset] = gpu_.find(bindings_.at<std::byte>(value));
        return gpu_.read(memory, offset, value.bytes(rows), landing).data();
      });
      profile_->add(op, gpu_.queue.time(recording({&op, 1}, rows)), cost);
    }
  }

  const Device& device_;
  Gpu& gpu_;
  std::vector<Op> ops_;
  Bindings bindings_;
  Profile* profile_;
  std::map<std::array<size_t, 3>, std::vector<Commands>> kept_;
};

bool fits_shaders(const Op& op) {
  if (!std::visit([]<typename Kind>(const Kind& /*kind*/) { return Encodable<Kind>; }, op)) return false;
  if (const auto* scan = std::get_if<SelectiveScan>(&op)) return scan->state_size <= most_state_size;
  if (const auto* delta = std::get_if<DeltaRule>(&op)) return delta->key_size <= most_state_size;
  if (const auto* convolution = std::get_if<CausalConvolution>(&op)) return convolution->weight->columns() <= most_taps;
  if (const auto* route = std::get_if<Route>(&op))
    return route->logits.width <= most_experts && std::max(route->groups, route->count) <= threads;
  if (const auto* heads = std::get_if<HeadLinear>(&op)) return heads->weight->shape[0] <= most_experts;
  if (const auto* experts = std::get_if<Experts>(&op)) return !experts->hidden && experts->up->shape[0] <= most_experts;
  return std::ranges::all_of(operands(op).streams, [](const Stream& stream) {
    return std::max(stream.shape.key_size, stream.shape.value_size) <= most_head_size;
  });
}

class VulkanDevice final : public Device {
 public:
  VulkanDevice(size_t index, const GpuOptions& options)
      : card_(cards().at(index)),
        gpu_(card_, fmt::format("Vulkan{}", index)),
        options_(options),
        room_(options, card_.report_memory().free) {}

  std::string name() const override { return gpu_.context.name; }
  bool is_host() const override { return false; }
  bool is_integrated() const override { return card_.kind == GpuClass::integrated; }
  size_t free_bytes() const override { return room_.free_bytes(gpu_.taken_bytes); }
  size_t unclaimed_bytes() const override {
    return room_.unclaimed_bytes(gpu_.taken_bytes, card_.report_memory().free);
  }
  std::string identity() const override { return card_.identity; }
  void share_among(size_t processes) override {
    room_.share_among(processes, gpu_.taken_bytes, card_.report_memory().free);
  }
  size_t most_buffer_bytes() const override { return card_.most_buffer_bytes; }

  void finish() override {
    gpu_.queue.finish();
    gpu_.pipelines.save();
  }

  bool supports(const Op& op) const override {
    std::vector<Weight> matrices = multiplied_weights(op);
    if (const auto* embed = std::get_if<Embed>(&op)) matrices.push_back(embed->table);
    return fits_shaders(op) && std::ranges::all_of(matrices, [&](const Weight& matrix) {
             return gpu_.weights.matrix_bytes(*matrix) <= card_.most_buffer_bytes;
           });
  }

  size_t block_bytes(const StreamShape& shape) const override {
    return shape.is_paged() ? shape.key_heads * head_bytes(shape)
                            : round_up(shape.fixed_floats * sizeof(float), cache_line);
  }

  Footprint footprint(std::span<const Op> ops, const Bindings& bindings) const override {
    Encoder survey({card_, gpu_.weights}, bindings, bindings.capacity);
    for (const Op& op : ops) survey.add(op);
    return {.weights = gpu_.weights.missing_bytes(ops, bindings), .scratch = survey.scratch_bytes()};
  }

  std::unique_ptr<Buffer> allocate(size_t bytes) override { return std::make_unique<VulkanBuffer>(gpu_, bytes); }

  void load(std::span<const Op> ops, const Bindings& bindings) override {
    std::mutex mutex;
    const auto allocate = [this](size_t bytes) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): only shaders follow it
      return reinterpret_cast<std::byte*>(gpu_.weight_memory.emplace_back(gpu_.allocate(bytes))->address);
    };
    const auto write = [&](std::byte* target, std::span<const std::byte> bytes) {
      const auto [memory, offset] = gpu_.find(target);
      if (memory->mapping != nullptr) {
        std::ranges::copy(bytes, memory->mapping + offset);
      } else {
        const std::scoped_lock lock(mutex);
        gpu_.queue.write(memory, offset, bytes);
      }
    };
    // Drivers find room for several buffers more easily than for one that is huge.
    gpu_.weights.load(ops, bindings, {std::min(card_.most_buffer_bytes, size_t{1} << 30), allocate, write});
    gpu_.queue.finish();
  }

  std::unique_ptr<Segment> prepare(std::span<const Op> ops, const Bindings& bindings) override {
    return std::make_unique<VulkanSegment>(*this, gpu_, ops, bindings, options_.profile.get());
  }

  size_t expert_bytes(const Tensor& stack) const override { return gpu_.weights.expert_bytes(stack); }

  void upload_expert(const Tensor& stack, const std::optional<LentMatrix>& lent, size_t expert, Buffer& target,
                     size_t offset) override {
    gpu_.weights.write_expert(stack, lent, expert, target, offset);
  }

 private:
  const Card& card_;
  Gpu gpu_;
  GpuOptions options_;
  GpuRoom room_;
};

}  // namespace

std::vector<GpuClass> list_cards() {
  std::vector<GpuClass> kinds;
  std::ranges::transform(cards(), std::back_inserter(kinds), &Card::kind);
  return kinds;
}

GpuFacts describe_card(size_t index) {
  const Card& card = cards().at(index);
  const Card::Memory memory = card.report_memory();
  return {card.properties.deviceName, memory.total, memory.free};
}

std::unique_ptr<Device> open_card(size_t index, const GpuOptions& options) {
  return std::make_unique<VulkanDevice>(index, options);
}

double measure_bandwidth(size_t index) {
  const Card& card = cards().at(index);
  if (!card.has_timestamps) return 0;
  Gpu gpu(card, fmt::format("Vulkan{}", index));
  // Several times the largest cache, and a copy both reads and writes.
  const size_t half =
      std::min({size_t{512} << 20, card.report_memory().free / 8, card.most_buffer_bytes / 2}) / 256 * 256;
  const Memory memory = gpu.allocate(2 * half);
  const VkBufferCopy region{0, half, half};
  Seconds best = Seconds::max();
  for (int round = 0; round < 4; ++round) {
    best = std::min(best, gpu.queue.time([&](VkCommandBuffer commands) {
      vk().vkCmdCopyBuffer(commands, memory->buffer.get(), memory->buffer.get(), 1, &region);
    }));
  }
  return 2 * static_cast<double>(half) / best.count();
}

}  // namespace puna::vulkan
