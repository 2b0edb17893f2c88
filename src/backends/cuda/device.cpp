#include "backends/cuda/device.h"

#include <array>

#include "backends/cuda/encoder.h"
#include "backends/cuda/link.h"
#include "backends/gpu_room.h"
#include "backends/op_cost.h"
#include "base/error.h"

namespace puna::cuda {
namespace {

class CudaBuffer final : public Buffer {
 public:
  CudaBuffer(const Gpu& gpu, Memory memory) : gpu_(gpu), memory_(std::move(memory)) {}

  std::byte* address() override { return memory_.get(); }
  void write(size_t offset, std::span<const std::byte> bytes) override { gpu_.write(address() + offset, bytes); }
  void copy(size_t from, size_t to, size_t size) override { gpu_.copy(address() + from, address() + to, size); }

  std::span<const std::byte> read(size_t offset, size_t size) override {
    if (size > staging_bytes_) {
      // Pinning memory is slow, so it must not happen for each larger step.
      const size_t bytes = std::max(size, 2 * staging_bytes_);
      staging_ = gpu_.allocate_staging(bytes);
      staging_bytes_ = bytes;
    }
    gpu_.read(address() + offset, {staging_.get(), size});
    return {staging_.get(), size};
  }

 private:
  const Gpu& gpu_;
  Memory memory_;
  Memory staging_;
  size_t staging_bytes_ = 0;
};

class CudaSegment final : public Segment {
 public:
  CudaSegment(const Device& device, Gpu& gpu, const Weights& weights, std::span<const Op> ops, Bindings bindings,
              Profile* profile)
      : device_(device),
        gpu_(gpu),
        weights_(weights),
        ops_(ops.begin(), ops.end()),
        bindings_(std::move(bindings)),
        profile_(profile) {}

  void run(const RowCounts& rows) override {
    if (profile_ != nullptr) return run_timed(rows);
    // A prompt's size seldom comes again. In a step with drafts every row is wanted, and few sizes are common.
    constexpr size_t most_drafts = 16;
    if (rows.tokens > rows.sequences + (rows.outputs == rows.tokens ? most_drafts : 0)) return launch(rows);
    // A size of batch gets its graph when it comes again, by which time its kernels are loaded.
    Batch& batch = batches_[{rows.tokens, rows.outputs, rows.sequences}];
    if (++batch.steps == 2) batch.graph = gpu_.capture([&] { launch(rows); });
    if (!batch.graph) return launch(rows);
    gpu_.replay(batch.graph);
  }

 private:
  struct Batch {
    size_t steps = 0;
    Handle<CUgraphExec> graph;
  };

  void launch(const RowCounts& rows) {
    Encoder encoder(gpu_, weights_, bindings_, rows);
    for (const Op& op : ops_) encoder.add(op);
  }

  void run_timed(const RowCounts& rows) {
    Encoder encoder(gpu_, weights_, bindings_, rows);
    std::vector<std::byte> bytes;
    for (const Op& op : ops_) {
      const OpCost cost = op_cost(op, device_, rows, [&](const Value& value) {
        bytes.resize(value.bytes(rows));
        gpu_.read(bindings_.at<std::byte>(value), bytes);
        return bytes.data();
      });
      profile_->add(op, gpu_.time([&] { encoder.add(op); }), cost);
    }
  }

  const Device& device_;
  Gpu& gpu_;
  const Weights& weights_;
  std::vector<Op> ops_;
  Bindings bindings_;
  Profile* profile_;
  std::map<std::array<size_t, 3>, Batch> batches_;
};

bool fits_kernels(const Op& op) {
  // The second and third sides of a grid are at most this long.
  constexpr size_t most_side = 65535;
  constexpr size_t most_width = most_side * MatmulArguments::warps * MatmulArguments::warp_panels * panel_rows;
  const Operands used = operands(op);
  const auto is_too_wide = [](const Value& value) { return value.width > most_width; };
  if (std::ranges::any_of(used.reads, is_too_wide) || std::ranges::any_of(used.writes, is_too_wide)) return false;
  if (const auto* norm = std::get_if<Norm>(&op)) return norm->groups <= most_side;
  if (const auto* scan = std::get_if<SelectiveScan>(&op)) return scan->state_size <= most_state_size;
  if (const auto* delta = std::get_if<DeltaRule>(&op)) return delta->key_size <= most_state_size;
  if (const auto* scan = std::get_if<KeyValueScan>(&op)) return scan->output.width / scan->heads <= most_state_size;
  if (const auto* sinkhorn = std::get_if<Sinkhorn>(&op)) return sinkhorn->input.width <= warp_lanes;
  if (const auto* route = std::get_if<Route>(&op)) return route->groups <= warp_lanes;
  if (const auto* heads = std::get_if<HeadLinear>(&op)) return heads->weight->shape[0] <= GroupArguments::most_experts;
  if (const auto* experts = std::get_if<Experts>(&op)) {
    return !experts->hidden && experts->up->shape[0] <= GroupArguments::most_experts &&
           experts->down->columns() <= most_width;
  }
  if (used.streams.empty() || !used.streams.front().shape.is_paged()) return true;
  const StreamShape& shape = used.streams.front().shape;
  return std::max(shape.key_size, shape.value_size) <= AttendArguments::most_runs * cache_run &&
         used.reads.front().width / shape.key_size <= most_side / 3;
}

std::unique_ptr<Gpu> open_with_kernels(size_t index) {
  auto gpu = std::make_unique<Gpu>(index);
  gpu->load_kernels();
  return gpu;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(size_t index, const GpuOptions& options)
      : gpu_(open_with_kernels(index)), options_(options), room_(options, gpu_->report_memory().free) {}

  Gpu& gpu() const { return *gpu_; }
  std::string name() const override { return gpu_->name(); }
  bool is_host() const override { return false; }
  bool is_integrated() const override { return gpu_->is_integrated(); }
  bool supports(const Op& op) const override { return fits_kernels(op); }
  size_t free_bytes() const override { return room_.free_bytes(gpu_->taken_bytes()); }
  size_t unclaimed_bytes() const override {
    return room_.unclaimed_bytes(gpu_->taken_bytes(), gpu_->report_memory().free);
  }
  std::string identity() const override { return gpu_->identity(); }
  void share_among(size_t processes) override {
    room_.share_among(processes, gpu_->taken_bytes(), gpu_->report_memory().free);
  }
  void finish() override { gpu_->finish(); }

  size_t block_bytes(const StreamShape& shape) const override {
    return shape.is_paged() ? shape.key_heads * head_bytes(shape)
                            : round_up(shape.fixed_floats * sizeof(float), cache_line);
  }

  Footprint footprint(std::span<const Op> ops, const Bindings& bindings) const override {
    Encoder survey(*gpu_, weights_, bindings, bindings.capacity);
    for (const Op& op : ops) survey.add(op);
    return {.weights = weights_.missing_bytes(ops, bindings), .scratch = survey.scratch_bytes()};
  }

  std::unique_ptr<Buffer> allocate(size_t bytes) override { return std::make_unique<CudaBuffer>(*gpu_, take(bytes)); }

  void load(std::span<const Op> ops, const Bindings& bindings) override {
    weights_.load(
        ops, bindings,
        {.allocate = [this](size_t bytes) { return weight_memory_.emplace_back(take(bytes)).get(); },
         .write = [this](std::byte* target, std::span<const std::byte> bytes) { gpu_->write(target, bytes); }});
  }

  std::unique_ptr<Segment> prepare(std::span<const Op> ops, const Bindings& bindings) override {
    return std::make_unique<CudaSegment>(*this, *gpu_, weights_, ops, bindings, options_.profile.get());
  }

  bool can_borrow() const override { return true; }

  std::unique_ptr<Buffer> borrow(std::span<const std::byte> memory) override {
    Memory mapped = gpu_->map(memory);
    return mapped ? std::make_unique<CudaBuffer>(*gpu_, std::move(mapped)) : nullptr;
  }

  size_t expert_bytes(const Tensor& stack) const override { return weights_.expert_bytes(stack); }

  void upload_expert(const Tensor& stack, const std::optional<LentMatrix>& lent, size_t expert, Buffer& target,
                     size_t offset) override {
    if (!lent || lent->address == nullptr) return weights_.write_expert(stack, lent, expert, target, offset);
    // The card reads pinned memory by itself, which leaves the host free.
    FetchArguments arguments = describe_fetch(stack, *lent, expert, target.address() + offset);
    gpu_->launch(FetchArguments::kernel, -1, fetch_shape(arguments, 1), &arguments);
  }

 private:
  Memory take(size_t bytes) {
    Memory memory = gpu_->allocate(bytes);
    if (!memory) {
      fail(
          "{} is out of memory: it has {} free, not the {} that are needed next; raise --fit-target, or lower -ngl or "
          "-c",
          name(), format_bytes(gpu_->report_memory().free), format_bytes(bytes));
    }
    return memory;
  }

  std::unique_ptr<Gpu> gpu_;
  GpuOptions options_;
  GpuRoom room_;
  Weights weights_;
  std::vector<Memory> weight_memory_;
};

}  // namespace

std::vector<GpuClass> list_cards() {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) throw NoGpu("the driver finds no GPU");
  return {static_cast<size_t>(count), GpuClass::discrete};
}

GpuFacts describe_card(size_t index) {
  const Gpu gpu(index);
  const Gpu::MemoryReport memory = gpu.report_memory();
  return {gpu.model(), memory.total, memory.free};
}

std::unique_ptr<Device> open_card(size_t index, const GpuOptions& options) {
  return std::make_unique<CudaDevice>(index, options);
}

std::vector<std::unique_ptr<GpuLink>> link_cards(std::span<Device* const> cards) {
  std::vector<Gpu*> gpus;
  for (const Device* card : cards) {
    const auto* own = dynamic_cast<const CudaDevice*>(card);
    if (own == nullptr) return {};
    gpus.push_back(&own->gpu());
  }
  return make_links(gpus);
}

double measure_bandwidth(size_t index) {
  Gpu gpu(index);
  // Several times the largest cache, and a copy both reads and writes.
  const size_t half = std::min(size_t{1} << 30, gpu.report_memory().free / 8);
  const Memory memory = gpu.allocate(2 * half);
  if (!memory) return 0;
  Seconds best = Seconds::max();
  for (int round = 0; round < 4; ++round)
    best = std::min(best, gpu.time([&] { gpu.copy(memory.get(), memory.get() + half, half); }));
  return 2 * static_cast<double>(half) / best.count();
}

}  // namespace puna::cuda
