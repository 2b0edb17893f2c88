#pragma once

#include <span>
#include <vector>

#include "engine/limits.h"
#include "program/plan.h"

namespace puna {

/// Runs the passes. Fails if the weights, a step and the state of one full context cannot fit on their devices.
/// Further sequences are not counted: they mostly share their blocks, and a block costs nothing until it is used.
Plan plan_within_memory(Program program, std::span<Device* const> devices, const DecoderLimits& limits);

/// The longest context, up to `limits.context`, that passes that check with some memory to spare. Fails if the
/// weights alone do not fit.
size_t largest_context(const Program& program, std::span<Device* const> devices, const DecoderLimits& limits);

/// For each stream group, the most blocks that all sequences together can hold.
std::vector<size_t> count_blocks(const Program& program, const DecoderLimits& limits);

}  // namespace puna
