#pragma once

#include "layers/network.h"
#include "layers/rope.h"

namespace puna {

/// A small attention of its own that chooses the keys for the large one.
struct Indexer {
  RopePairs pairs = RopePairs::halves;
  bool rotates_last = false;  // columns of a head, in adjacent pairs
  float epsilon = 1e-6F;
  Value chosen;  // by the last block that had an indexer of its own
};

/// Attention whose keys and values all come from one short vector for each token. The matrices that would widen it are
/// applied to the queries and to the results, so the cache holds only that vector and one further key, which any RoPE
/// rotates. The block may have sinks and an output gate. Returns the block's wanted rows.
Value latent_attention(const Scope& block, Value input, const Rope& rope, Value residual, Indexer* indexer = nullptr);

}  // namespace puna
