#pragma once

#include <string>

#include "layers/network.h"

// The two ends of a head for drafts, around one more block. A row has what the model made of one token, and the token
// that came next. Its logits are for the one after that.
namespace puna {

/// Starts the head's stage, and returns its block's input. `hidden` is of every token. If it is several residuals side
/// by side, each is joined with the next token alone.
Value start_head(const Scope& model, const Scope& head, Value hidden);

/// Normalises `hidden`, by the model's `last_norm` if the head has none. For its next guess the head is given that, or
/// the `residuals` if there are any.
void finish_head(const Scope& model, const Scope& head, Value hidden, const std::string& last_norm = "output_norm",
                 Value residuals = {});

}  // namespace puna
