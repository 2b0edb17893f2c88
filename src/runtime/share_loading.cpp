#include "runtime/share_loading.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/log.h"
#include "models/model.h"

namespace puna {
namespace {

Program take_share(Program whole, const HardwareOptions& options, const Loading& loading, const cluster::Split& split,
                   size_t member) {
  switch (loading.mode) {
    case cluster::SplitMode::none:
      return whole;
    case cluster::SplitMode::tensor:
      return cluster::share_by_tensor(whole, split, member);
    case cluster::SplitMode::layer:
      break;
  }
  // GPUs share out what they are to hold. Ranks share out everything, and need not have the same options.
  if (!options.split.ranks) whole.host_share = requested_host_share(whole, options.offload);
  Program share = cluster::share_by_layer(whole, split, member);
  share.host_share = {};
  return share;
}

MemoryBudget add_up(const std::vector<MemoryBudget>& budgets, bool have_one_host) {
  MemoryBudget total = budgets.front();
  for (const MemoryBudget& budget : std::span(budgets).subspan(1)) {
    for (size_t MemoryBudget::* part :
         {&MemoryBudget::weights, &MemoryBudget::step, &MemoryBudget::pool, &MemoryBudget::context})
      total.*part += budget.*part;
    total.free += have_one_host ? budget.on_gpu : budget.free;
  }
  return total;
}

}  // namespace

Program Recordable::record(const Loading& loading) const {
  Program program =
      record_model(*checkpoint, loading.limits.context, loading.cache_types, loading.wants_head, loading.image_width);
  program.adapter_scales = adapter_scales;
  return program;
}

PlannedShare plan_share(const cluster::Meeting& meeting, Hardware& hardware, const Recordable& model, Program whole,
                        Loading loading, const cluster::Split& split) {
  DecoderLimits& limits = loading.limits;
  if (meeting.member() > 0) limits.promised_bytes = 0;
  // All must cut the model by the same options, and each member's own come to count only its share's layers.
  const HardwareOptions common = hardware.options();
  Program share;
  size_t context = limits.context;
  meeting.attempt([&] {
    const size_t layers = count_layers(whole);
    share = take_share(std::move(whole), common, loading, split, meeting.member());
    if (meeting.member() > 0) hardware.leave_out_last_layers(layers - count_layers(share));
    // As in llama.cpp, the context shrinks before any weights leave the GPU.
    DecoderLimits least = limits;
    if (loading.least_context > 0) least.context = std::min(loading.least_context, limits.context);
    hardware.place(share, least);
    if (loading.least_context > 0)
      context = std::max(largest_context(share, hardware.devices(), limits), least.context);
  });
  const size_t wanted = std::exchange(limits.context, meeting.least(context));
  if (limits.context < wanted && meeting.member() == 0)
    log::info("the context is {} tokens, since the model's {} do not fit in memory; -c sets it", limits.context,
              wanted);

  MemoryBudget budget;
  const auto size_pool = [&](DecoderLimits& sized) {
    if (loading.contexts > 0)
      budget = plan_pool(share, hardware.devices(), sized, loading.contexts, loading.cache_bytes);
  };
  meeting.attempt([&] {
    if (limits.context < wanted)
      hardware.place_again(share = take_share(model.record(loading), common, loading, split, meeting.member()));
    size_pool(limits);
  });
  limits.pool_tokens = meeting.least(limits.pool_tokens);
  limits.sequences = meeting.least(limits.sequences);

  std::optional<Plan> plan;
  meeting.attempt([&] {
    if (DecoderLimits agreed = limits; !meeting.is_alone()) size_pool(agreed);
    plan = plan_within_memory(std::move(share), hardware.devices(), limits);
  });
  return {std::move(plan).value(), limits, add_up(meeting.gather(budget), !hardware.options().split.ranks)};
}

}  // namespace puna
