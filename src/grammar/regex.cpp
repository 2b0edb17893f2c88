#include "grammar/regex.h"

#include <cctype>
#include <ranges>

#include "grammar/source_reader.h"

namespace puna::grammar {
namespace {

constexpr size_t at_start = 1;
constexpr size_t at_end = 2;
/// What a part of a pattern matches, by the ends of the text that it must touch.
using Matches = std::array<Language, 4>;

class RegexParser {
 public:
  RegexParser(Automaton& automaton, std::string_view pattern) : automaton_(automaton), source_(pattern) {}

  /// `around` may stand at each end that is not anchored.
  Language read_all(Language around) {
    const Language condition = read_look_aheads();
    const Matches matches = has_start_ ? read_sequence() : read_choice();
    if (source_.is_at_one_of("|")) source_.refuse("after a look-ahead, alternatives need parentheses");
    if (!source_.is_at_end()) source_.refuse("no parenthesis is open");
    return automaton_.both(surround(matches, has_start_ ? empty : around, around), condition);
  }

 private:
  Language surround(const Matches& matches, Language before, Language after) {
    Language all = nothing;
    for (size_t ends = 0; ends < matches.size(); ++ends) {
      all = automaton_.either(all, automaton_.sequence({(ends & at_start) != 0 ? empty : before, matches[ends],
                                                        (ends & at_end) != 0 ? empty : after}));
    }
    return all;
  }

  /// At the very start, they are conditions on the whole text.
  Language read_look_aheads() {
    Language condition = anything;
    has_start_ = source_.rest().starts_with("^(?=") || source_.rest().starts_with("^(?!");
    if (has_start_) source_.take("^");
    for (bool is_wanted = false; has_start_ && ((is_wanted = source_.take("(?=")) || source_.take("(?!"));) {
      const Language texts = surround(source_.within_parentheses([&] { return read_choice(); }), empty, anything);
      condition = is_wanted ? automaton_.both(condition, texts) : automaton_.except(condition, texts);
    }
    return condition;
  }

  Matches read_sequence() {
    std::vector<Matches> parts;
    while (!source_.is_at_end() && !source_.is_at_one_of("|)")) parts.push_back(read_repeated());
    Matches rest{empty};
    for (const Matches& part : std::views::reverse(parts)) rest = join(part, rest);
    return rest;
  }

  Matches read_choice() {
    Matches all{};
    do {
      const Matches one = read_sequence();
      for (size_t ends = 0; ends < all.size(); ++ends) all[ends] = automaton_.either(all[ends], one[ends]);
    } while (source_.take("|"));
    return all;
  }

  /// Nothing can come before a start or after an end.
  Matches join(const Matches& first, const Matches& second) {
    const auto only_empty = [&](Language part) { return automaton_.is_complete(part) ? empty : nothing; };
    Matches all{};
    for (size_t left = 0; left < all.size(); ++left) {
      for (size_t right = 0; right < all.size(); ++right) {
        const Language joined = automaton_.sequence((right & at_start) != 0 ? only_empty(first[left]) : first[left],
                                                    (left & at_end) != 0 ? only_empty(second[right]) : second[right]);
        all[left | right] = automaton_.either(all[left | right], joined);
      }
    }
    return all;
  }

  Matches read_repeated() {
    const Matches part = read_part();
    const std::optional<SourceReader::Count> count = source_.take_count();
    if (!count) return part;
    // Laziness changes which match is found, not whether there is one.
    source_.take("?");
    const auto fewer = [&](uint32_t taken) {
      const auto [least, most] = *count;
      if (most < taken) return nothing;
      return automaton_.repeat(part[0], least - std::min(least, taken), most == unbounded ? most : most - taken);
    };
    const Language alone = count->first <= 1 && count->second > 0 ? part[at_start | at_end] : nothing;
    return {fewer(0), automaton_.sequence(part[at_start], fewer(1)), automaton_.sequence(fewer(1), part[at_end]),
            automaton_.either(alone, automaton_.sequence({part[at_start], fewer(2), part[at_end]}))};
  }

  Matches read_part() {
    if (source_.take("^") || source_.take("\\A")) return {nothing, empty};
    if (source_.take("$") || source_.take("\\z") || source_.take("\\Z")) return {nothing, nothing, empty};
    if (source_.take("(")) return read_group();
    if (source_.is_at_one_of("*+?")) source_.refuse("there is nothing to repeat");
    if (source_.rest().starts_with("\\b")) source_.refuse("a word boundary is not supported");
    const CharacterSet set = source_.take(".") ? CharacterSet{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}.complement()
                             : source_.take("[") ? source_.take_class([&] { return read_member(); })
                                                 : read_member();
    return {set.language(automaton_)};
  }

  Matches read_group() {
    for (const std::string_view opening : {"?=", "?!", "?<=", "?<!"}) {
      if (source_.rest().starts_with(opening))
        source_.refuse("a look-around is supported only as a look-ahead after the first ^");
    }
    if (source_.take("?<") || source_.take("?P<")) {
      source_.take_until(">");
    } else if (!source_.take("?:") && source_.is_at_one_of("?")) {
      source_.refuse("a group with flags is not supported");
    }
    return source_.within_parentheses([&] { return read_choice(); });
  }

  CharacterSet read_member() {
    char32_t code = source_.take_character();
    if (code == '\\' && source_.is_at_one_of("dwspDWSP")) {
      const auto letter = static_cast<int>(source_.take_character());
      const CharacterSet set = read_named_class(std::tolower(letter));
      return std::isupper(letter) != 0 ? set.complement() : set;
    }
    if (code == '\\') code = read_escape();
    return {{code, code}};
  }

  CharacterSet read_named_class(int letter) {
    if (letter == 'd') return {{'0', '9'}};
    if (letter == 'w') return {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    if (letter == 's') {
      return {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
              {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    }
    source_.expect("{");
    // A category has up to a thousand ranges.
    automaton_.spend(2048);
    const std::optional<CharacterSet> set = CharacterSet::category(source_.take_until("}"));
    if (!set) source_.refuse("of Unicode's properties, only general categories are supported");
    return *set;
  }

  char32_t read_escape() {
    constexpr std::string_view letters("tnvfrb0");
    constexpr std::string_view meant("\t\n\v\f\r\b\0", 7);
    if (source_.is_at_one_of(letters)) return meant[letters.find(static_cast<char>(source_.take_character()))];
    if (source_.take("x")) return source_.take_hexadecimal(2);
    if (source_.take("c")) return source_.take_character() % 32;
    if (source_.take("u{")) {
      const char32_t code = source_.take_hexadecimal(std::min<size_t>(source_.rest().find('}'), 8));
      source_.expect("}");
      return code;
    }
    if (source_.take("u")) {
      const char32_t code = source_.take_hexadecimal(4);
      if (code >> 10 != 0xD800 >> 10 || !source_.take("\\u")) return code;
      return 0x10000 + ((code & 0x3FF) << 10 | (source_.take_hexadecimal(4) & 0x3FF));
    }
    const char32_t code = source_.take_character();
    if (code < 128 && std::isalnum(static_cast<int>(code)) != 0) source_.refuse("this escape is not supported");
    return code;
  }

  Automaton& automaton_;
  SourceReader source_;
  bool has_start_ = false;  // which came before look-aheads
};

}  // namespace

Language compile_regex(Automaton& automaton, std::string_view pattern) {
  return RegexParser(automaton, pattern).read_all(empty);
}
Language compile_search(Automaton& automaton, std::string_view pattern) {
  return RegexParser(automaton, pattern).read_all(anything);
}

}  // namespace puna::grammar
