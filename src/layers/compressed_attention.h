#pragma once

#include "layers/network.h"

namespace puna {

/// DeepSeek V4's attention. One vector is both the key and the value, for all heads. A token sees those of a short
/// window, and in most blocks a summary of each earlier group of tokens, or of the groups that an indexer chooses.
/// Returns the block's wanted rows.
Value compressed_attention(const Scope& block, Value input);

}  // namespace puna
