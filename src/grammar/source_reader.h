#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "grammar/characters.h"

namespace puna::grammar {

/// The place in a grammar's or a pattern's text, and the syntax that the two share.
class SourceReader {
 public:
  using Count = std::pair<uint32_t, uint32_t>;  // the least and the most

  /// Fails unless the text is UTF-8. A byte-order mark is passed over.
  explicit SourceReader(std::string_view source);

  std::string_view rest() const { return source_.substr(place_); }
  bool is_at_end() const { return place_ == source_.size(); }
  bool is_at_one_of(std::string_view letters) const { return !is_at_end() && letters.find(rest()[0]) != letters.npos; }
  size_t place() const { return place_; }
  void move_to(size_t place) { place_ = place; }

  /// Passes the text if it comes next.
  bool take(std::string_view text);
  void expect(std::string_view text);
  std::string_view take_while(std::string_view letters);
  /// Passes the ending too.
  std::string_view take_until(std::string_view ending);
  char32_t take_character();
  char32_t take_hexadecimal(size_t digits);
  /// `*`, `+`, `?`, `{m}`, `{m,}`, `{,n}` or `{m,n}`, if one comes next.
  std::optional<Count> take_count();

  /// What follows the `[` of a class. `take_member` reads a character or an escape.
  template <typename TakeMember>
  CharacterSet take_class(const TakeMember& take_member) {
    const bool is_negated = take("^");
    CharacterSet set;
    while (!take("]")) {
      if (is_at_end()) expect("]");
      const CharacterSet first = take_member();
      set.add(first);
      if (!first.single() || rest().starts_with("-]") || !take("-")) continue;
      const CharacterSet last = take_member();
      // Beside a class such as \w, a dash stands for itself.
      if (!last.single()) {
        set.add({{'-', '-'}});
        set.add(last);
      } else if (*last.single() < *first.single()) {
        refuse("a range runs backwards");
      } else {
        set.add(*first.single(), *last.single());
      }
    }
    return is_negated ? set.complement() : set;
  }

  /// Runs `read` one pair of parentheses deeper.
  template <typename Read>
  auto within_parentheses(const Read& read) {
    if (++depth_ > most_depth) refuse("parentheses nest more than 200 deep");
    auto result = read();
    expect(")");
    --depth_;
    return result;
  }

  /// Fails with the line and the column.
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  static constexpr size_t most_depth = 200;

  std::optional<uint32_t> take_number();

  std::string_view source_;
  size_t place_ = 0;
  size_t depth_ = 0;
};

}  // namespace puna::grammar
