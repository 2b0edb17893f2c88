#pragma once

#include "grammar/token_index.h"

namespace puna::testing {

inline constexpr Token end_token = 256;
inline constexpr Token call_token = 257;

/// Every byte, two control tokens, and words that cross the borders of JSON's parts and of characters.
inline const grammar::TokenIndex& small_vocabulary() {
  static const grammar::TokenIndex index = [] {
    std::vector<grammar::TokenIndex::Spelling> tokens;
    tokens.reserve(300);
    for (int byte = 0; byte < 256; ++byte) tokens.push_back({std::string(1, static_cast<char>(byte))});
    tokens.push_back({"<end>", true, true});
    tokens.push_back({"<call>", true});
    for (const char* word : {"a",      "ab",    "abc", "abcdef",  " a b c d e f g h i j k l m n o p",
                             "\":",    "\",\"", "\"}", "{\"",     "\":\"",
                             "],",     "12",    "007", ".5",      "é",
                             "éé\xc3", "\xa9x", "😀",  "\\n",     "\\\"",
                             "\n  ",   "true",  "",    "<think>", "x<"})
      tokens.push_back({word});
    return grammar::TokenIndex(std::move(tokens));
  }();
  return index;
}

}  // namespace puna::testing
