#include "program/expert_cache.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/pages.h"

namespace puna {
namespace {

/// Drivers find room for several buffers more easily than for one that is huge.
constexpr size_t most_buffer_bytes = size_t{1} << 30;
constexpr size_t growth_stages = 16;
/// Whoever has taken the memory may give it back, but to ask the driver is slow.
constexpr size_t steps_after_shortage = 256;

/// A value of the same shape, at another address.
Value add_value(Bindings& bindings, Value like, Buffer& buffer) {
  like.id = static_cast<int>(bindings.values.size());
  bindings.values.push_back(buffer.address());
  return like;
}

}  // namespace

class ExpertCache::LayerSegment final : public Segment {
 public:
  LayerSegment(ExpertCache& cache, Layer& layer) : cache_(cache), layer_(layer) {}

  void run(const RowCounts& rows) override { cache_.run(layer_, rows); }

 private:
  ExpertCache& cache_;
  Layer& layer_;
};

ExpertCache::ExpertCache(const Plan& plan, const ExpertLayout& layout, Bindings bindings, Surroundings surroundings)
    : gpu_(*plan.devices.front()),
      host_(*plan.devices.back()),
      options_(plan.program.host_share.expert_cache),
      counts_(options_.counts ? options_.counts : std::make_shared<ExpertCacheCounts>()),
      bindings_(std::move(bindings)),
      surroundings_(std::move(surroundings)),
      tables_(gpu_.allocate(layout.table_bytes)),
      on_gpu_{.choices = gpu_.allocate(layout.choices_bytes),
              .gpu_part = gpu_.allocate(layout.rows_bytes),
              .host_part = gpu_.allocate(layout.rows_bytes)},
      on_host_{.input = host_.allocate(layout.rows_bytes),
               .choices = host_.allocate(layout.choices_bytes),
               .shares = host_.allocate(layout.choices_bytes),
               .host_part = host_.allocate(layout.rows_bytes)} {
  if (layout.scratch_bytes > 0) {
    scratch_ = gpu_.allocate(layout.scratch_bytes);
    bindings_.scratch = scratch_->address();
  }
  for (auto* choices : {&gpu_choices_, &host_choices_}) choices->reserve(layout.choices_bytes / sizeof(int32_t));
  size_t slots = 0;
  size_t experts = 0;
  for (const ExpertLayout::Bank& bank : layout.banks) {
    add_bank(plan, bank);
    slots += bank.slots;
    experts += bank.experts;
  }
  gpu_.load(plan.caching->moved, layout.outline);
  size_t table_offset = 0;
  for (auto& [index, layer] : layers_) {
    // No entry is followed before its expert has a slot, but a software device may read ahead.
    layer.table.assign(layer.op.up->shape[0], slot_memory_.front()->address());
    layer.table_offset = std::exchange(table_offset, table_offset + std::span(layer.table).size_bytes());
    tables_->write(layer.table_offset, std::as_bytes(std::span(layer.table)));
    prepare(layer, layout.capacity);
  }
  count_capacity();
  log::info("{} caches {}{} of the CPU's {} experts, in {}", gpu_.name(), grows() ? "up to " : "", slots, experts,
            format_bytes(layout.slot_bytes()));
}

ExpertCache::~ExpertCache() {
  counts_->capacity_bytes -= capacity_bytes_;
  log::debug("the expert cache took {}, had {} hits, uploaded {} experts and left {} to the CPU",
             format_bytes(capacity_bytes_), counts_->hits.load(), counts_->uploads.load(),
             counts_->left_to_host.load());
}

void ExpertCache::add_bank(const Plan& plan, const ExpertLayout::Bank& layout) {
  std::vector<size_t> experts;
  for (const size_t index : layout.ops) {
    Layer& layer = layers_[index];
    layer.op = std::get<Experts>(plan.program.ops[index]);
    layer.bank = banks_.size();
    layer.number = experts.size();
    experts.push_back(layer.op.up->shape[0]);
    for (const auto& [weight, offset] : SlotShape(layer.op, gpu_).offsets)
      layer.matrices.push_back({weight, offset, surroundings_.lend(weight)});
  }
  Bank& bank = banks_.emplace_back(Bank{layout.slot_bytes, layout.slots, ExpertPolicy(experts, 0)});
  add_slots(bank, next_slots(bank));
}

size_t ExpertCache::next_slots(const Bank& bank) const {
  return std::min(divide_up(bank.most_slots, grows() ? growth_stages : 1), bank.most_slots - bank.slots.size());
}

void ExpertCache::add_slots(Bank& bank, size_t count) {
  const size_t per_buffer =
      std::max<size_t>(std::min(most_buffer_bytes, gpu_.most_buffer_bytes()) / bank.slot_bytes, 1);
  for (size_t first = 0; first < count; first += per_buffer) {
    const size_t slots = std::min(per_buffer, count - first);
    Buffer& buffer = *slot_memory_.emplace_back(gpu_.allocate(slots * bank.slot_bytes));
    for (size_t slot = 0; slot < slots; ++slot) bank.slots.push_back({&buffer, slot * bank.slot_bytes});
    bank.policy.add_slots(slots);
  }
}

void ExpertCache::grow() {
  if (steps_until_growth_ > 0 && --steps_until_growth_ > 0) return;
  for (Bank& bank : banks_) {
    const size_t wanted = bank.policy.is_full() ? next_slots(bank) : 0;
    if (wanted == 0) continue;
    const size_t goal = bank.slots.size() + wanted;
    try {
      add_slots(bank, std::min(wanted, gpu_.unclaimed_bytes() / bank.slot_bytes));
    } catch (const Error& error) {
      log::debug("the expert cache cannot grow: {}", error.what());
    }
    if (bank.slots.size() < goal) steps_until_growth_ = steps_after_shortage;
  }
  count_capacity();
}

void ExpertCache::count_capacity() {
  size_t bytes = 0;
  for (const Bank& bank : banks_) bytes += bank.slots.size() * bank.slot_bytes;
  counts_->capacity_bytes += bytes - std::exchange(capacity_bytes_, bytes);
}

void ExpertCache::prepare(Layer& layer, const RowCounts& capacity) {
  const auto segment_of = [](Device& device, Op op, const Bindings& bindings) {
    return device.prepare(std::array{std::move(op)}, bindings);
  };
  Bindings host{.capacity = capacity};
  Experts op = layer.op;
  op.first_expert = 0;
  op.input = add_value(host, op.input, *on_host_.input);
  op.choices = add_value(host, op.choices, *on_host_.choices);
  op.shares = add_value(host, op.shares, *on_host_.shares);
  op.residual = {};
  op.output = add_value(host, op.output, *on_host_.host_part);
  layer.host_part = segment_of(host_, op, host);

  Bindings gpu = bindings_;
  for (const Matrix& matrix : layer.matrices)
    gpu.slotted[matrix.weight] = {tables_->address() + layer.table_offset, matrix.offset};
  op = layer.op;
  op.first_expert = 0;
  op.choices = add_value(gpu, op.choices, *on_gpu_.choices);
  layer.gpu_alone = segment_of(gpu_, op, gpu);
  op.output = add_value(gpu, op.output, *on_gpu_.gpu_part);
  layer.gpu_part = segment_of(gpu_, op, gpu);
  const Combine sum{
      .left = op.output, .right = add_value(gpu, op.output, *on_gpu_.host_part), .output = layer.op.output};
  layer.sum_of_parts = segment_of(gpu_, sum, gpu);
}

std::unique_ptr<Segment> ExpertCache::segment(size_t op) {
  return std::make_unique<LayerSegment>(*this, layers_.at(op));
}

void ExpertCache::run(Layer& layer, const RowCounts& rows) {
  const Experts& op = layer.op;
  if (rows[op.input.rows] == 0) return;
  const size_t slot_bytes = banks_[layer.bank].slot_bytes;
  const ExpertPolicy::Decision decision = divide_choices(layer);
  count(decision, slot_bytes);
  try {
    // A read waits for all that the GPU has been given, so the host takes its inputs before the GPU gets any more.
    if (decision.left_to_host > 0) {
      on_host_.input->write(0, std::as_bytes(surroundings_.read(op.input)));
      on_host_.shares->write(0, std::as_bytes(surroundings_.read(op.shares)));
      on_host_.choices->write(0, std::as_bytes(std::span(host_choices_)));
    }
    on_gpu_.choices->write(0, std::as_bytes(std::span(gpu_choices_)));
    if (!decision.uploads.empty()) upload(layer, decision.uploads);
  } catch (...) {
    // The policy already counts on these uploads, and later steps would compute with whatever their slots hold.
    banks_[layer.bank].policy.empty_slots();
    throw;
  }
  if (decision.left_to_host == 0) {
    if (!decision.uploads.empty()) speeds_.skip_compute();
    return layer.gpu_alone->run(rows);
  }

  layer.gpu_part->run(rows);
  const auto start = options_.clock();
  layer.host_part->run(rows);
  speeds_.add_compute(decision.left_to_host * slot_bytes, options_.clock() - start);
  on_gpu_.host_part->write(0, on_host_.host_part->read(0, op.output.bytes(rows)));
  layer.sum_of_parts->run(rows);
}

ExpertPolicy::Decision ExpertCache::divide_choices(const Layer& layer) {
  gpu_choices_.clear();
  for (const float word : surroundings_.read(layer.op.choices)) {
    const size_t expert = static_cast<size_t>(std::bit_cast<int32_t>(word)) - layer.op.first_expert;
    gpu_choices_.push_back(expert < layer.table.size() ? static_cast<int32_t>(expert) : -1);
  }
  Bank& bank = banks_[layer.bank];
  const ExpertPolicy::Costs costs = speeds_.costs(bank.slot_bytes);
  const ExpertPolicy::Decision decision =
      bank.policy.decide(layer.number, gpu_choices_,
                         options_.cpu_share ? ExpertPolicy::Rule(ExpertPolicy::FixedShare{*options_.cpu_share}) : costs,
                         grows() ? std::optional(costs) : std::nullopt);
  host_choices_.clear();
  for (int32_t& choice : gpu_choices_) {
    const bool is_missing = choice >= 0 && !bank.policy.holds(layer.number, static_cast<size_t>(choice));
    host_choices_.push_back(is_missing ? std::exchange(choice, -1) : -1);
  }
  return decision;
}

void ExpertCache::upload(Layer& layer, std::span<const ExpertPolicy::Upload> uploads) {
  const Bank& bank = banks_[layer.bank];
  // The table goes first, since a driver may hold up a write until the uploads before it are done.
  for (const auto& [expert, slot] : uploads)
    layer.table[expert] = bank.slots[slot].buffer->address() + bank.slots[slot].offset;
  tables_->write(layer.table_offset, std::as_bytes(std::span(layer.table)));
  const bool is_timed = (grows() || !options_.cpu_share) && speeds_.wants_upload_timed();
  if (is_timed) gpu_.finish();
  const auto start = options_.clock();
  for (const auto& [expert, slot] : uploads) {
    for (const Matrix& matrix : layer.matrices) {
      gpu_.upload_expert(*matrix.weight, matrix.lent, expert, *bank.slots[slot].buffer,
                         bank.slots[slot].offset + matrix.offset);
    }
  }
  if (!is_timed) return;
  const Seconds staging = options_.clock() - start;
  gpu_.finish();
  speeds_.add_upload(uploads.size() * bank.slot_bytes, staging, options_.clock() - start);
}

void ExpertCache::count(const ExpertPolicy::Decision& decision, size_t slot_bytes) {
  counts_->hits += decision.hits;
  counts_->uploads += decision.uploads.size();
  counts_->left_to_host += decision.left_to_host;
  counts_->uploaded_bytes += decision.uploads.size() * slot_bytes;
}

}  // namespace puna
