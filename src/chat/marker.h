#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/token_index.h"

namespace puna {

inline constexpr std::string_view white_space = " \t\r\n";

/// A fixed piece of a reply's syntax, in each of its spellings. The first is the usual one. With none, it never occurs.
///
/// In a spelling, `~`, `%` and `^` stand for any white space, which is usually nothing, a space and a line end. `#`
/// stands for an id of letters and digits.
class Marker {
 public:
  struct Match {
    enum class Kind : uint8_t { no, maybe, yes };

    Kind kind = Kind::no;
    size_t begin = 0;
    size_t end = 0;

    explicit operator bool() const { return kind == Kind::yes; }
    /// Only more text can tell.
    bool is_undecided() const { return kind == Kind::maybe; }
  };

  Marker(std::initializer_list<std::string_view> spellings = {}) : spellings_(spellings) {}

  bool exists() const { return !spellings_.empty(); }
  /// The longest match at the start of the text. With `is_last`, no more text will come.
  Match match(std::string_view text, bool is_last) const;
  /// The first place where it is or may be; otherwise both ends are at the end of the text.
  Match find(std::string_view text, bool is_last) const;
  bool mentions(std::string_view text) const;

  std::string write(std::string_view id = "0") const;
  Marker usual() const { return {spellings_.front()}; }
  /// Each control token in it may also be spelled out.
  grammar::Language language(grammar::Automaton& automaton, const grammar::TokenIndex& tokens) const;

 private:
  std::vector<std::string_view> spellings_;
};

/// White space, bounded so that a model cannot lose itself in it.
grammar::Language some_space(grammar::Automaton& automaton);

}  // namespace puna
