#pragma once

#include <span>
#include <string>

#include "formats/metadata.h"

namespace puna {

/// Sets the tokenizer.* keys for a list of tokens' bytes that has no merges: any two that make a token are joined, the
/// earliest token first. Text is split as for GPT-2. The control tokens follow, and the first of them ends a text.
void import_ranks(std::span<const std::string> tokens, std::span<const std::string> controls, Metadata& into);

}  // namespace puna
