#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/recipe.h"
#include "text/tokenizer.h"
#include "text/vocabulary.h"

namespace puna {

/// Reads the tokens' roles, and recognises by spelling those that the file leaves out, as llama.cpp does. Tokens
/// recognised that way become control tokens.
SpecialTokens read_special_tokens(const Metadata& metadata, const Recipe& recipe, Vocabulary& vocabulary);

/// Whether a token so spelled ends generation without a setting that says so.
bool is_ending_spelling(std::string_view spelling);

/// A place in the input made of two texts.
struct PairItem {
  static constexpr Token first_text = -1;
  static constexpr Token second_text = -2;

  Token token = 0;
  int32_t segment = 0;
};

std::vector<PairItem> read_pair_template(const Metadata& metadata, const Recipe& recipe, const Vocabulary& vocabulary,
                                         const SpecialTokens& special);

}  // namespace puna
