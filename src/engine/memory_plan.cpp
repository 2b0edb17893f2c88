#include "engine/memory_plan.h"

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>

#include "base/error.h"
#include "base/pages.h"
#include "base/units.h"
#include "program/expert_layout.h"

namespace puna {
namespace {

constexpr size_t most_context = size_t{1} << 30;
constexpr size_t most_batch_tokens = 65536;
constexpr size_t most_sequences = 65536;

void require_within(std::string_view what, size_t value, size_t most) {
  if (value == 0 || value > most) fail("{} should be from 1 to {}, but is {}", what, most, value);
}

Plan make_plan(Program program, std::span<Device* const> devices, const DecoderLimits& limits) {
  require_within("the context", limits.context, most_context);
  require_within("the batch size", limits.batch_tokens, most_batch_tokens);
  require_within("the number of sequences", limits.sequences, most_sequences);
  return {std::move(program),
          devices,
          {limits.batch_tokens, std::min(limits.batch_tokens, limits.output_rows), limits.sequences}};
}

bool grows_without_end(const StreamGroup& group) { return group.is_paged() && group.window() == 0; }

size_t group_blocks(const StreamGroup& group, const DecoderLimits& limits) {
  const size_t separate = sequence_blocks(group, limits) * limits.sequences;
  if (limits.pool_tokens == 0 || !group.is_paged()) return separate;
  // However short a sequence is, it holds a whole block, and those of a coarse stream are for many tokens.
  const size_t pooled =
      divide_up(limits.pool_tokens, group.block_tokens()) + (group.ratio() > 1 ? limits.sequences : 0);
  return grows_without_end(group) ? pooled : std::min(pooled, separate);
}

/// Any other expert cache takes only what is left.
bool has_sized_cache(const Program& program) { return program.host_share.expert_cache.bytes.value_or(0) > 0; }

/// What one device must hold. Sizes are doubles, since an absurd request may not fit in 64 bits.
class Demand {
 public:
  Demand(const Plan& plan, size_t device, const DecoderLimits& limits)
      : plan_(plan),
        device_(device),
        is_host_(plan.devices[device]->is_host()),
        free_(plan.devices[device]->free_bytes()) {
    const Footprint footprint = plan.footprint(device);
    step_ = plan.arena.bytes + footprint.scratch + (is_host_ ? limits.promised_bytes : 0);
    fixed_ = footprint.weights + step_;
    if (device != 0 || !has_sized_cache(plan.program)) return;
    const ExpertLayout cache(plan, 0);
    cache_ = cache.slot_bytes();
    fixed_ += cache.all_bytes();
  }

  bool fits(const DecoderLimits& limits) const {
    return fixed_ <= free_ && least_state_bytes(limits) <= static_cast<double>(room());
  }

  void require_cache(const DecoderLimits& limits) const {
    if (cache_ == 0 || fits(limits)) return;
    const double left = static_cast<double>(free_) - static_cast<double>(fixed_ - cache_) - least_state_bytes(limits);
    fail(
        "an expert cache of {} does not fit: {} has {} MiB left beside the weights, a step and the context; lower "
        "--moe-cache-mib or -c, or leave them out",
        format_bytes(cache_), name(), static_cast<size_t>(std::max(left, 0.0)) >> 20);
  }

  /// Fails on what no shorter context would make fit.
  void require_least(DecoderLimits limits) const {
    if (fixed_ > free_) {
      fail("the model needs {} of memory for its weights and one step, but {} has {} free; {}{}", format_bytes(fixed_),
           name(), format_bytes(free_),
           is_host_ ? "--weight-ram leaves some in their file"
                    : "lower -ngl, or leave out -ngl and --fit to put there what fits",
           limits.promised_bytes > 0 ? ", and --no-mmproj leaves out the projector" : "");
    }
    limits.context = 1;
    if (!is_host_ && !fits(limits)) refuse_pool(limits, least_state_bytes(limits));
  }

  [[noreturn]] void refuse_pool(const DecoderLimits& limits, double bytes) const {
    const bool has_pages = bytes_of(std::mem_fn(&StreamGroup::is_paged)) > 0 && limits.pool_tokens > 0;
    fail("{} needs {:.1f} GiB of memory, but {} has {} free beside the weights; lower {} or {}",
         has_pages ? fmt::format("a pool of {} tokens", limits.pool_tokens) : "the state of the sequences",
         bytes / (1 << 30), name(), format_bytes(room()), has_pages ? "--kv-pool" : "-np", weights_flag());
  }

  /// `blocks(group)` says how many of each there are.
  template <typename Count>
  double bytes_of(const Count& blocks) const {
    double bytes = 0;
    for (size_t group = 0; group < plan_.program.groups.size(); ++group) {
      bytes += static_cast<double>(blocks(plan_.program.groups[group])) *
               static_cast<double>(plan_.block_bytes(device_, group));
    }
    return bytes;
  }

  /// Of one sequence.
  double state_bytes(const DecoderLimits& limits) const {
    return bytes_of([&](const StreamGroup& group) { return sequence_blocks(group, limits); });
  }

  double pool_bytes(const DecoderLimits& limits) const {
    return bytes_of([&](const StreamGroup& group) { return group_blocks(group, limits); });
  }

  /// Each stream's blocks must lie in one buffer.
  bool fits_buffers(const DecoderLimits& limits) const {
    const Device& device = *plan_.devices[device_];
    return std::ranges::all_of(plan_.program.groups, [&](const StreamGroup& group) {
      return std::ranges::all_of(group.streams, [&](const Stream& stream) {
        return plan_.placement.stream_devices[stream.id] != device_ ||
               group_blocks(group, limits) <= device.most_buffer_bytes() / device.block_bytes(stream.shape);
      });
    });
  }

  /// What must fit. A pool on the host costs nothing until it is used, so that is one sequence.
  double least_state_bytes(DecoderLimits limits) const {
    limits.pool_tokens = std::max(limits.pool_tokens, limits.context);
    limits.sequences = std::min(limits.sequences, limits.sure_sequences);
    return is_host_ ? state_bytes(limits) : pool_bytes(limits);
  }

  /// Leaves some of the host's room for requests, and for other programs. A GPU has its margin.
  void shrink_pool(DecoderLimits& limits, size_t least_tokens) const {
    const double allowed = (is_host_ ? 0.8 : 1) * static_cast<double>(room());
    const auto are_too_many = [&] {
      DecoderLimits least = limits;
      least.pool_tokens = least_tokens;
      const double own = bytes_of(
          [&](const StreamGroup& group) { return grows_without_end(group) ? 0 : group_blocks(group, limits); });
      return own > allowed / 2 || (!is_host_ && pool_bytes(least) > allowed);
    };
    while (limits.sequences > (is_host_ ? 1 : limits.sure_sequences) && are_too_many()) --limits.sequences;
    const double for_pool = allowed * share_beside_experts();
    while (limits.pool_tokens > least_tokens && (pool_bytes(limits) > for_pool || !fits_buffers(limits))) {
      limits.pool_tokens = std::max(least_tokens, limits.pool_tokens * 15 / 16 / page_tokens * page_tokens);
    }
  }

  void add_to(MemoryBudget& budget, const DecoderLimits& limits) const {
    budget.free += free_;
    budget.weights += fixed_ - step_;
    budget.step += step_;
    budget.pool += static_cast<size_t>(pool_bytes(limits));
    if (!is_host_) budget.on_gpu += fixed_ + static_cast<size_t>(pool_bytes(limits));
    if (device_ == 0 && !has_sized_cache(plan_.program)) {
      const size_t left = room() - std::min(room(), static_cast<size_t>(pool_bytes(limits)));
      const size_t cache = ExpertLayout(plan_, left).all_bytes();
      budget.weights += cache;
      budget.on_gpu += cache;
    }
    budget.context += static_cast<size_t>(state_bytes(limits));
  }

  /// A context or a pool that the user has not sized leaves up to half of the room to such an expert cache.
  double share_beside_experts() const {
    if (device_ != 0 || has_sized_cache(plan_.program) || room() == 0) return 1;
    return 1 - static_cast<double>(ExpertLayout(plan_, room() / 2).all_bytes()) / static_cast<double>(room());
  }

  size_t room() const { return free_ - fixed_; }
  std::string name() const { return plan_.devices[device_]->name(); }
  bool is_host() const { return is_host_; }
  /// The flag that moves weights away.
  std::string_view weights_flag() const { return is_host_ ? "--weight-ram" : "-ngl"; }

  /// The longest context, up to the limit, whose state takes at most this share of the room.
  size_t context_within(double share, DecoderLimits limits) const {
    const auto contexts = std::views::iota(size_t{1}, limits.context + 1);
    const auto first_too_long = std::ranges::partition_point(contexts, [&](size_t context) {
      limits.context = context;
      return least_state_bytes(limits) <= share * static_cast<double>(room()) &&
             fits_buffers({.context = context, .batch_tokens = limits.batch_tokens});
    });
    return static_cast<size_t>(first_too_long - contexts.begin());
  }

 private:
  const Plan& plan_;
  size_t device_;
  bool is_host_;
  size_t free_;
  size_t step_ = 0;
  size_t fixed_ = 0;
  size_t cache_ = 0;  // the part of that which is for slots of experts
};

}  // namespace

size_t sequence_blocks(const StreamGroup& group, const DecoderLimits& limits) {
  if (!group.is_paged()) return 1;
  const size_t all = divide_up(limits.context, group.block_tokens());
  if (group.window() == 0 || group.window() >= limits.context) return all;
  // A step holds its own tokens and the window before them, and both ends may fall within a page.
  return std::min(all, divide_up(group.window() + limits.batch_tokens, page_tokens) + 1);
}

Plan plan_within_memory(Program program, std::span<Device* const> devices, const DecoderLimits& limits) {
  Plan plan = make_plan(std::move(program), devices, limits);
  for (size_t device = 0; device < devices.size(); ++device) {
    const Demand demand(plan, device, limits);
    demand.require_least(limits);
    if (const size_t fitting = demand.context_within(1, limits); fitting < limits.context) {
      if (demand.fits(limits))
        fail("{}'s buffers hold a context of {} tokens, not {}; lower -c", demand.name(), fitting, limits.context);
      fail(
          "a context of {} tokens needs {:.1f} GiB of memory, but {} has {} free beside the weights, enough for {} "
          "tokens; lower -c or {}",
          limits.context, demand.least_state_bytes(limits) / (1 << 30), demand.name(), format_bytes(demand.room()),
          fitting, demand.weights_flag());
    }
  }
  return plan;
}

bool fits_on_first(const Program& program, std::span<Device* const> devices, const DecoderLimits& limits) {
  return Demand(make_plan(program, devices, limits), 0, limits).fits(limits);
}

void require_room_for_expert_cache(const Program& program, std::span<Device* const> devices,
                                   const DecoderLimits& limits) {
  if (has_sized_cache(program)) Demand(make_plan(program, devices, limits), 0, limits).require_cache(limits);
}

size_t largest_context(const Program& program, std::span<Device* const> devices, const DecoderLimits& limits) {
  const Plan plan = make_plan(program, devices, limits);
  size_t context = limits.context;
  for (size_t device = 0; device < devices.size(); ++device) {
    const Demand demand(plan, device, limits);
    demand.require_least(limits);
    context = std::min(context, demand.context_within(demand.is_host() ? 0.9 : demand.share_beside_experts(), limits));
  }
  return std::max<size_t>(context, 1);
}

MemoryBudget plan_pool(const Program& program, std::span<Device* const> devices, DecoderLimits& limits, size_t contexts,
                       size_t extra_bytes) {
  const Plan plan = plan_within_memory(program, devices, limits);
  std::vector<Demand> demands;
  double page_bytes = 0;
  for (size_t device = 0; device < devices.size(); ++device) {
    const double own = demands.emplace_back(plan, device, limits).bytes_of([](const StreamGroup& group) {
      return group.is_paged() ? 1 / static_cast<double>(group.ratio()) : 0;
    });
    page_bytes += own;
    if (own > 0 && !demands.back().is_host()) extra_bytes = 0;
  }
  if (limits.pool_tokens == 0) {
    const double extra_pages = page_bytes == 0 ? 0 : static_cast<double>(extra_bytes) / page_bytes;
    const size_t context_pages = divide_up(limits.context, page_tokens);
    // Where nothing is generated, a text is done once it is read, so few are under way at once.
    const size_t reading_pages = context_pages + divide_up(limits.batch_tokens, page_tokens) + 2 * contexts;
    const auto own_pages =
        static_cast<double>(std::min(contexts * context_pages, program.generates ? SIZE_MAX : reading_pages));
    // A snapshot holds a window, or a copy of the page that it ends in.
    double snapshot_pages = 0;
    for (const StreamGroup& group : program.groups) {
      const size_t pages = group.window() == 0 ? 1 : sequence_blocks(group, limits);
      snapshot_pages = std::max(snapshot_pages, static_cast<double>((limits.sequences - contexts) * pages));
    }
    const double pages = own_pages + std::max(extra_pages, snapshot_pages);
    limits.pool_tokens =
        static_cast<size_t>(std::min<double>(pages * page_tokens, most_context)) / page_tokens * page_tokens;
    for (const Demand& demand : demands) demand.shrink_pool(limits, limits.context);
  } else if (!demands.front().is_host()) {
    demands.front().shrink_pool(limits, limits.pool_tokens);
  }
  if (limits.pool_tokens < limits.context) {
    fail_usage("the pool of {} tokens is smaller than the context of {}", limits.pool_tokens, limits.context);
  }
  MemoryBudget budget;
  for (const Demand& demand : demands) {
    if (const double bytes = demand.pool_bytes(limits); bytes > static_cast<double>(demand.room()))
      demand.refuse_pool(limits, bytes);
    demand.add_to(budget, limits);
  }
  return budget;
}

MemoryBudget measure_demand(const Program& program, Device& device, const DecoderLimits& limits) {
  const std::array devices = {&device};
  MemoryBudget budget;
  Demand(make_plan(program, devices, limits), 0, limits).add_to(budget, limits);
  return budget;
}

std::vector<size_t> count_blocks(const Program& program, const DecoderLimits& limits) {
  std::vector<size_t> counts;
  for (const StreamGroup& group : program.groups) {
    const size_t count = group_blocks(group, limits);
    require_within("the number of state blocks", count, INT32_MAX);
    counts.push_back(count);
  }
  return counts;
}

}  // namespace puna
