#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "base/token.h"

namespace puna {

/// What sampling needs to know of a tokenizer, which must outlive it.
struct SamplerVocabulary {
  size_t size = 0;
  std::span<const Token> ending;  // the tokens that end generation
  std::function<std::string_view(Token)> bytes;
  std::span<const Token> suppressed;  // never drawn
};

}  // namespace puna
