#pragma once

#include "layers/network.h"
#include "layers/rope.h"

namespace puna {

/// Makes the model an encoder, whose tokens see those after them too.
void attend_both_ways(const Scope& model);

/// Records what follows the token embeddings in a model of BERT's form: blocks of two-way attention and a feed-forward
/// layer, each with a layer norm after it. That layer is gated by SiLU where it has a gate, and otherwise uses GELU.
void plain_encoder(const Scope& model, Value embedded, const Rope& rope = {});

}  // namespace puna
