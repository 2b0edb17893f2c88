#pragma once

#include "layers/network.h"

// The two ends of a language model: from tokens to vectors, and back.
namespace puna {

Value embed_tokens(const Scope& model, float scale = 1);

/// Adds a learnt vector for each position. Fails when the context is longer than their table.
Value add_position_embeddings(const Scope& model, Value hidden);

/// Adds a learnt vector for the text, of a pair, that a token belongs to, if the model has such vectors.
Value add_segment_embeddings(const Scope& model, Value hidden);

/// After the projections that sentence-transformers applies to a pooled vector, which being linear may come first.
Value project_embeddings(const Scope& model, Value hidden);

/// Records the output "embeddings", and "scores" if the model has a head that ranks.
void output_embeddings(const Scope& model, Value hidden);

/// The same, and the output "logits". A model that was trained to pool has none.
void output_logits(const Scope& model, Value hidden, float scale = 1);

/// Through the token embeddings, where the model has no matrix for them.
Value project_logits(const Scope& model, Value hidden, float scale = 1);

}  // namespace puna
