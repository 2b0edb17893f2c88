#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "text/marked_text.h"

namespace puna {

class Metadata;
class Vocabulary;

/// A token that is found by its spelling before the text is split into words.
struct AddedToken {
  /// Bits of `rules`, as they are stored.
  static constexpr int32_t strips_left = 1;   // takes the white space before it
  static constexpr int32_t strips_right = 2;  // and after it
  static constexpr int32_t single_word = 4;   // does not match next to a letter or digit
  static constexpr int32_t normalized = 8;    // is looked for in the normalized text

  std::string spelling;
  Token token = 0;
  bool is_control = false;
  int32_t rules = 0;
};

std::vector<AddedToken> read_added_tokens(const Metadata& metadata, const Vocabulary& vocabulary);

/// Finds added tokens from left to right, the longest at each place.
class AddedTokenFinder {
 public:
  struct Found {
    ByteRange range;  // with the white space that the token takes
    Token token;
  };

  AddedTokenFinder() = default;
  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  /// No control token is found in, or overlapping, the literal ranges.
  std::vector<Found> find_all(std::string_view text, std::span<const ByteRange> literal) const;

 private:
  const AddedToken* longest_at(std::string_view text, size_t begin, size_t control_end) const;

  std::vector<AddedToken> tokens_;  // sorted by spelling
  std::bitset<256> first_bytes_;
};

}  // namespace puna
