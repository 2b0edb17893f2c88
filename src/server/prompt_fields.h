#pragma once

#include <vector>

#include "runtime/generation.h"
#include "runtime/loaded_model.h"
#include "server/field.h"

namespace puna::server {

Token read_token(const Field& field, const LoadedModel& model);

/// The inputs of a field that holds one, or a list of up to `most`. An input is a string, or an array of token ids
/// that may have strings among them.
std::vector<Field> split_inputs(const Field& field, size_t most);

/// The tokens of such an array. Start and end tokens are added only to a string at its front.
std::vector<Token> read_mixed_tokens(const Field& field, const LoadedModel& model, EncodeOptions options);

/// Raw prompts to continue.
std::vector<Prompt> read_prompts(const Field& field, const LoadedModel& model);

}  // namespace puna::server
