#pragma once

#include <span>

#include "speech/transcript.h"
#include "text/tokenizer.h"

namespace puna::speech {

struct HeardToken {
  Token token = 0;
  float probability = 0;
  Span time;
};

/// A word starts at a space, or at any letter of a script that has no spaces. Punctuation stays with its word.
std::vector<Word> group_into_words(std::span<const HeardToken> tokens, const Tokenizer& tokenizer);

size_t count_characters(std::string_view text);

}  // namespace puna::speech
