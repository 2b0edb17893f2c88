#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/token.h"
#include "grammar/automaton.h"

namespace puna::grammar {

inline constexpr char32_t last_code = 0x10FFFF;

class CharacterSet {
 public:
  using Range = std::pair<char32_t, char32_t>;  // the first and the last

  CharacterSet(std::initializer_list<Range> ranges = {}) : ranges_(ranges) {}
  /// By a name of Unicode's general categories, such as "L", "Lu" or "Letter".
  static std::optional<CharacterSet> category(std::string_view name);

  void add(char32_t first, char32_t last) { ranges_.emplace_back(first, last); }
  void add(const CharacterSet& other) { ranges_.insert(ranges_.end(), other.ranges_.begin(), other.ranges_.end()); }
  CharacterSet complement() const;
  /// Its code, if it is just one character.
  std::optional<char32_t> single() const;
  /// One of them, in UTF-8, which has no surrogates.
  Language language(Automaton& automaton) const;

 private:
  std::vector<Range> ranges_;
};

Language any_character(Automaton& automaton);
/// Any valid UTF-8.
inline Language any_text(Automaton& automaton) { return automaton.repeat(any_character(automaton)); }

/// Starts the bytes that stand for a control token. No UTF-8 has it, so such a token matches only where it is named.
inline constexpr uint8_t control_mark = 0xFF;
std::string control_bytes(Token token);

}  // namespace puna::grammar
