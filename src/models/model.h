#pragma once

#include <cstddef>

#include "formats/checkpoint.h"
#include "layers/pooling.h"
#include "program/program.h"

namespace puna {

/// The longest sequence that the model was trained for. With an encoder, that is a source and a reply together.
size_t trained_context(const Checkpoint& checkpoint);

/// None for a model that generates. An encoder that names none takes the mean, or ranks if it can.
Pooling trained_pooling(const Checkpoint& checkpoint);

/// Leaves out the blocks that only predict further tokens.
void drop_heads(Checkpoint& checkpoint);

/// Of all that decides its arithmetic. It reads every weight.
/// Of a model that is larger than `most_bytes`, it reads about so many, in bands spread over every tensor.
uint64_t hash_weights(const Checkpoint& checkpoint, size_t most_bytes = SIZE_MAX);

/// Records the model for sequences of up to `context` tokens. Its outputs are "embeddings" and, where it has the heads,
/// "logits" or "scores". Each has a row for each of the input "output_rows". The program keeps the weights alive, and
/// may outlive the checkpoint. With `wants_head`, a model that has a head for drafts gets that stage too.
/// With an `image_width`, it takes rows of that width from a projector. Adapters that are attached are applied.
///
/// Fails on an unknown architecture, on a setting or shape that is wrong, and on a tensor or setting that would change
/// the answer but is not implemented.
Program record_model(const Checkpoint& checkpoint, size_t context, CacheTypes cache = {}, bool wants_head = false,
                     size_t image_width = 0);

}  // namespace puna
