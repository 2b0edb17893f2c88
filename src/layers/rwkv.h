#pragma once

#include "layers/network.h"

// RWKV's layers. Each of their projections reads its own blend of a token and the one before.
namespace puna {

/// Of the norm on each head, for which GGUF has no key.
inline constexpr float rwkv_head_epsilon = 64e-5F;

/// Version 6, whose blends depend on the token too.
Value shifting_time_mix(const Scope& block, Value input, Value residual);

/// Version 7, whose state also erases. `first_values` gets the first block's values, toward which the others' are
/// drawn.
Value erasing_time_mix(const Scope& block, Value input, Value residual, Value& first_values);

/// The feed-forward layer of both. Returns the block's wanted rows.
Value channel_mix(const Scope& block, Value input, Value residual);

}  // namespace puna
