#include "program/expert_layout.h"

#include <algorithm>

#include "base/pages.h"

namespace puna {
namespace {

/// What the GPUs align their weights and buffers to.
constexpr size_t alignment = 256;

/// Each bank gets the same share of its experts, and then what the rounding has left.
void share_out(std::vector<ExpertLayout::Bank>& banks, size_t bytes) {
  size_t all = 0;
  for (const ExpertLayout::Bank& bank : banks) all += bank.experts * bank.slot_bytes;
  const double share = std::min(1.0, static_cast<double>(bytes) / static_cast<double>(all));
  for (const double part : {share, 1.0}) {
    for (ExpertLayout::Bank& bank : banks) {
      const auto wanted = static_cast<size_t>(part * static_cast<double>(bank.experts));
      const size_t added = std::min(wanted - bank.slots, bytes / bank.slot_bytes);
      bank.slots += added;
      bytes -= added * bank.slot_bytes;
    }
  }
}

}  // namespace

SlotShape::SlotShape(const Experts& op, const Device& gpu) {
  for (const Weight& weight : multiplied_weights(op)) {
    if (offsets.try_emplace(weight, bytes).second) bytes += round_up(gpu.expert_bytes(*weight), alignment);
  }
}

ExpertLayout::ExpertLayout(const Plan& plan, size_t room)
    : capacity{std::min(plan.capacity.tokens, Caching::most_tokens),
               std::min(plan.capacity.outputs, Caching::most_tokens), plan.capacity.sequences},
      outline{.capacity = capacity} {
  if (!plan.caching) return;
  const Device& gpu = *plan.devices.front();
  for (const size_t index : plan.caching->cached) {
    const auto& op = std::get<Experts>(plan.program.ops[index]);
    const SlotShape shape(op, gpu);
    auto bank = std::ranges::find(banks, shape.bytes, &Bank::slot_bytes);
    if (bank == banks.end()) bank = banks.insert(bank, {.slot_bytes = shape.bytes});
    bank->ops.push_back(index);
    bank->experts += op.up->shape[0];
    for (const auto& [weight, offset] : shape.offsets) outline.slotted.try_emplace(weight);
    choices_bytes = std::max(choices_bytes, round_up(op.choices.bytes(capacity), alignment));
    rows_bytes = std::max(rows_bytes, round_up(op.output.bytes(capacity), alignment));
    table_bytes += op.up->shape[0] * sizeof(std::byte*);
  }
  table_bytes = round_up(table_bytes, alignment);
  const Footprint footprint = gpu.footprint(plan.caching->moved, outline);
  if (footprint.scratch > plan.footprint(0).scratch) scratch_bytes = round_up(footprint.scratch, alignment);
  other_bytes = footprint.weights + choices_bytes + 2 * rows_bytes + table_bytes + scratch_bytes;
  share_out(banks, plan.program.host_share.expert_cache.bytes.value_or(room - std::min(room, other_bytes)));
}

size_t ExpertLayout::slot_bytes() const {
  size_t bytes = 0;
  for (const Bank& bank : banks) bytes += bank.slots * bank.slot_bytes;
  return bytes;
}

}  // namespace puna
