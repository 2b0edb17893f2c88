#pragma once

#include <span>
#include <vector>

#include "engine/limits.h"
#include "program/plan.h"

namespace puna {

/// Runs the passes. Fails if the weights, a step and the state of one full context cannot fit on their devices.
/// On the host, further sequences are not counted: they mostly share their blocks, and a block costs nothing until it
/// is used.
Plan plan_within_memory(Program program, std::span<Device* const> devices, const DecoderLimits& limits);

/// Whether the first device passes that check.
bool fits_on_first(const Program& program, std::span<Device* const> devices, const DecoderLimits& limits);

/// Fails if it does not, and the program has an expert cache of a given size.
void require_room_for_expert_cache(const Program& program, std::span<Device* const> devices,
                                   const DecoderLimits& limits);

/// The longest context, up to `limits.context`, that passes that check with some memory to spare. Fails if the
/// weights alone do not fit.
size_t largest_context(const Program& program, std::span<Device* const> devices, const DecoderLimits& limits);

/// What a model may take of memory, in bytes.
struct MemoryBudget {
  size_t free = 0;     // before loading, and within the control group's limit
  size_t weights = 0;  // with the copies in an expert cache
  size_t step = 0;
  size_t pool = 0;     // when it is full
  size_t context = 0;  // the part of that which one full sequence takes
  size_t on_gpu = 0;   // of the weights, the step and the pool
};

/// Sizes the pool. With no `pool_tokens`, it is for `contexts` whole contexts and `extra_bytes` more, or as much of
/// that as fits, and `sequences` falls if the state that each has of its own is too large. A given size that does not
/// fit fails. A pool on a GPU is taken whole at the start, so it gets no extra.
MemoryBudget plan_pool(const Program& program, std::span<Device* const> devices, DecoderLimits& limits, size_t contexts,
                       size_t extra_bytes);

/// What these limits would take of one device, whether or not it has the room.
MemoryBudget measure_demand(const Program& program, Device& device, const DecoderLimits& limits);

/// The most blocks of a group that one sequence holds during a step.
size_t sequence_blocks(const StreamGroup& group, const DecoderLimits& limits);

/// For each stream group, the most blocks that all sequences together can hold.
std::vector<size_t> count_blocks(const Program& program, const DecoderLimits& limits);

}  // namespace puna
