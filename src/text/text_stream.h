#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace puna {

/// Turns tokens into text as they come. Every returned piece is valid UTF-8: a character that is split between
/// tokens is held back until it is whole, and bytes that cannot be part of one become U+FFFD.
class TextStream {
 public:
  /// The tokenizer must outlive the stream.
  explicit TextStream(const Tokenizer& tokenizer, DecodeOptions options = {});

  std::string push(Token token);
  /// U+FFFD when the text ended inside a character, otherwise nothing.
  std::string finish();
  /// Whether the text so far ends inside a character.
  bool is_holding() const { return !held_.empty(); }

 private:
  const Tokenizer* tokenizer_;
  DecodeOptions options_;
  std::string held_;
};

/// Cuts streamed text at the first stop string to be completed. It holds back only what may still become one.
class StopMatcher {
 public:
  /// Empty strings are ignored.
  explicit StopMatcher(std::vector<std::string> stops);

  /// The text that is now known to come before any stop string. Nothing once a stop string has been found.
  std::string push(std::string_view text);
  /// The text still held back, for when generation ends for another reason.
  std::string finish();
  /// The stop string that was found.
  const std::optional<std::string>& found() const { return found_; }

 private:
  /// A Knuth-Morris-Pratt search, so that a long stop string costs no more per byte than a short one.
  struct Search {
    std::string stop;
    std::vector<size_t> fallback;  // [i]: how much is still matched after a mismatch at i + 1
    size_t matched = 0;

    void advance(char byte);
  };

  std::vector<Search> searches_;
  std::string held_;
  std::optional<std::string> found_;
};

}  // namespace puna
