#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/marked_text.h"

namespace puna {

/// Digits in threes, counted from the right.
inline constexpr std::string_view digit_groups_pattern = R"(\d{1,3}(?=(?:\d{3})*\b))";

/// A regular expression as tokenizer.json writes it, which is Oniguruma's syntax and meaning.
class Pattern {
 public:
  explicit Pattern(std::string_view source);

  /// Replaces `matches` with every match in a text of valid UTF-8, in order. A match may be empty.
  void find_all(std::string_view text, std::vector<ByteRange>& matches) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

/// The PCRE2 pattern that means the same. Fails on a construct that has no exact equivalent.
std::string translate_pattern(std::string_view source);
/// A pattern that matches this text and nothing else.
std::string literal_pattern(std::string_view text);

}  // namespace puna
