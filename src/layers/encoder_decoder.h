#pragma once

#include "layers/network.h"

// Attention for a model that reads a source, and then writes a reply. A block of the decoder has one stream: first the
// keys that it makes of the source, and after them those of the reply.
namespace puna {

/// T5's: a learnt bias for each head and each range of distances, which grow wider up to a reach. With `both_ways`,
/// half of the ranges are for later tokens.
Weight load_distance_bias(const Scope& block, bool both_ways);

/// Among the rows of the source, or of the reply. `form` has the stream, and any scale and bias.
Value attend_within(const Scope& block, Value input, const Attention& form, Value residual);

/// In the source's stage, for a block of the decoder. Returns the keys.
Value store_source(const Scope& block, Value source, const Stream& stream);
/// With no bias. `queries` gets those of every row.
Value attend_to_source(const Scope& block, Value input, const Attention& form, Value residual,
                       Value* queries = nullptr);

}  // namespace puna
