#pragma once

#include "layers/network.h"
#include "layers/rope.h"

namespace puna {

/// Attention whose keys and values all come from one short vector for each token. The matrices that would widen it are
/// applied to the queries and to the results, so the cache holds only that vector and one rotated key.
/// Returns the block's wanted rows.
Value latent_attention(const Scope& block, Value input, const Rope& rope, Value residual);

}  // namespace puna
