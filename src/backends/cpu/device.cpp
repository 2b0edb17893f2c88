#include "backends/cpu/head_layout.h"
#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/step.h"
#include "backends/devices.h"
#include "backends/op_cost.h"
#include "base/error.h"
#include "base/machine.h"

namespace puna {
namespace cpu {
namespace {

constexpr size_t most_threads = 1024;

CpuOptions with_defaults(CpuOptions options) {
  if (options.threads == 0) options.threads = usable_cores();
  if (options.batch_threads == 0) options.batch_threads = options.threads;
  if (const size_t threads = std::max(options.threads, options.batch_threads); threads > most_threads) {
    fail("the number of threads should be at most {}, but is {}", most_threads, threads);
  }
  if (!options.pool) options.pool = std::make_shared<ThreadPool>(std::max(options.threads, options.batch_threads));
  for (size_t* count : {&options.threads, &options.batch_threads}) *count = std::min(*count, options.pool->size());
  return options;
}

/// One wake-up of the pool.
class CpuSegment final : public Segment {
 public:
  CpuSegment(const Device& device, std::span<const Op> ops, const Bindings& bindings, const Kernels& kernels,
             const Weights& weights, Scratch& scratch, const CpuOptions& options)
      : device_(device), ops_(ops.begin(), ops.end()), bindings_(bindings), pool_(*options.pool), options_(options) {
    const StepContext context{kernels, bindings, weights, scratch, pool_.size()};
    for (const Op& op : ops) {
      scratch.begin_step();
      visit_computed([&](const auto& kind) { steps_.push_back(make_step(kind, context)); }, op);
    }
    scratch.allocate();
  }

  void run(const RowCounts& rows) override {
    const size_t threads = rows.tokens > rows.sequences ? options_.batch_threads : options_.threads;
    if (options_.profile) return run_timed(threads, rows);
    pool_.run(threads, [&](Worker& worker) {
      for (const auto& step : steps_) step->run(worker, rows);
    });
  }

 private:
  void run_timed(size_t threads, const RowCounts& rows) {
    for (size_t index = 0; index < steps_.size(); ++index) {
      const OpCost cost =
          op_cost(ops_[index], device_, rows, [&](const Value& value) { return bindings_.at<std::byte>(value); });
      const auto start = std::chrono::steady_clock::now();
      pool_.run(threads, [&](Worker& worker) { steps_[index]->run(worker, rows); });
      options_.profile->add(ops_[index], std::chrono::steady_clock::now() - start, cost);
    }
  }

  const Device& device_;
  std::vector<Op> ops_;
  Bindings bindings_;
  ThreadPool& pool_;
  const CpuOptions& options_;
  std::vector<std::unique_ptr<Step>> steps_;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const CpuOptions& options)
      : options_(with_defaults(options)),
        set_(choose_instruction_set(options.instruction_set)),
        weights_(set_.kernels, options.weight_bytes, CpuDevice::free_bytes(), options_.threads) {}

  std::string name() const override { return "CPU"; }
  bool supports(const Op& /*op*/) const override { return true; }

  size_t block_bytes(const StreamShape& shape) const override {
    return shape.is_paged() ? shape.key_heads * head_layout(set_.kernels, shape).bytes
                            : round_up(shape.fixed_floats * sizeof(float), cache_line);
  }

  Footprint footprint(std::span<const Op> ops, const Bindings& /*bindings*/) const override {
    return {.weights = weights_.missing_bytes(ops)};
  }

  size_t free_bytes() const override {
    return std::min(free_memory(), options_.most_bytes - std::min(options_.most_bytes, taken_bytes_));
  }

  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    taken_bytes_ += bytes;
    return std::make_unique<HostBuffer>(bytes);
  }

  void load(std::span<const Op> ops, const Bindings& /*bindings*/) override {
    taken_bytes_ += weights_.missing_bytes(ops);
    weights_.load(ops, *options_.pool);
  }

  std::optional<LentMatrix> lend(const Weight& weight) const override { return weights_.lend(weight); }

  std::unique_ptr<Segment> prepare(std::span<const Op> ops, const Bindings& bindings) override {
    return std::make_unique<CpuSegment>(*this, ops, bindings, set_.kernels, weights_, scratch_, options_);
  }

 private:
  CpuOptions options_;
  InstructionSet set_;
  size_t taken_bytes_ = 0;
  Weights weights_;
  Scratch scratch_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Device> make_cpu_device(const CpuOptions& options) { return std::make_unique<cpu::CpuDevice>(options); }

std::shared_ptr<ThreadPool> make_thread_pool(const CpuOptions& options) { return cpu::with_defaults(options).pool; }

}  // namespace puna
