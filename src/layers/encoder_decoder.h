#pragma once

#include "layers/network.h"

// Attention for a model that reads a source, and then writes a reply. A block of the decoder has one stream: first the
// keys that it makes of the source, and after them those of the reply.
namespace puna {

/// T5's: a learnt bias for each head and each range of distances, which grow wider up to a reach. With `both_ways`,
/// half of the ranges are for later tokens.
Weight load_distance_bias(const Scope& block, bool both_ways);

/// Among the tokens of the source, or of the reply, with scores that are not scaled.
Value biased_attention(const Scope& block, Value input, const Stream& stream, const Weight& bias, Value residual);

/// In the source's stage, for a block of the decoder.
void store_source(const Scope& block, Value source, const Stream& stream);
Value attend_to_source(const Scope& block, Value input, const Stream& stream, Value residual);

}  // namespace puna
