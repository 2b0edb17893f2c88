#include "grammar/characters.h"

#include <utf8proc.h>

#include <string>

namespace puna::grammar {
namespace {

/// All of them have the same size.
Language encode_range(Automaton& automaton, char32_t first, char32_t last) {
  std::array<uint8_t, 4> low{};
  std::array<uint8_t, 4> high{};
  const auto size = static_cast<size_t>(utf8proc_encode_char(static_cast<int32_t>(first), low.data()));
  utf8proc_encode_char(static_cast<int32_t>(last), high.data());
  // Where a byte varies, all those after it must take every value.
  for (size_t tail = 1; tail < size; ++tail) {
    const char32_t mask = (1U << 6 * tail) - 1;
    if ((first | mask) >= last || ((first & mask) == 0 && (last & mask) == mask)) continue;
    const char32_t cut = (first & mask) != 0 ? first | mask : (last & ~mask) - 1;
    return automaton.either(encode_range(automaton, first, cut), encode_range(automaton, cut + 1, last));
  }
  Language rest = empty;
  for (size_t index = size; index-- > 0;)
    rest = automaton.sequence(automaton.byte_range(low[index], high[index]), rest);
  return rest;
}

struct CategoryRun {
  char32_t first;
  std::string_view name;
};

const std::vector<CategoryRun>& category_runs() {
  static const std::vector<CategoryRun> runs = [] {
    std::vector<CategoryRun> found;
    int previous = -1;
    for (int32_t code = 0; code <= static_cast<int32_t>(last_code); ++code) {
      if (const int category = utf8proc_category(code); std::exchange(previous, category) != category)
        found.push_back({static_cast<char32_t>(code), utf8proc_category_string(code)});
    }
    found.push_back({last_code + 1, ""});
    return found;
  }();
  return runs;
}

}  // namespace

std::optional<CharacterSet> CharacterSet::category(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> long_names = {{{"Letter", "L"},
                                                                                         {"Uppercase_Letter", "Lu"},
                                                                                         {"Lowercase_Letter", "Ll"},
                                                                                         {"Mark", "M"},
                                                                                         {"Number", "N"},
                                                                                         {"Decimal_Number", "Nd"},
                                                                                         {"digit", "Nd"},
                                                                                         {"Punctuation", "P"},
                                                                                         {"Symbol", "S"},
                                                                                         {"Separator", "Z"}}};
  for (const auto& [long_name, short_name] : long_names) name = name == long_name ? short_name : name;
  CharacterSet set;
  const std::vector<CategoryRun>& runs = category_runs();
  for (size_t index = 0; index + 1 < runs.size() && !name.empty(); ++index) {
    if (runs[index].name.starts_with(name)) set.add(runs[index].first, runs[index + 1].first - 1);
  }
  return set.ranges_.empty() ? std::nullopt : std::optional(set);
}

CharacterSet CharacterSet::complement() const {
  std::vector<Range> sorted = ranges_;
  std::ranges::sort(sorted);
  CharacterSet others;
  char32_t next = 0;
  for (const auto& [first, last] : sorted) {
    if (first > next) others.add(next, first - 1);
    next = std::max<char32_t>(next, last + 1);
  }
  if (next <= last_code) others.add(next, last_code);
  return others;
}

std::optional<char32_t> CharacterSet::single() const {
  return ranges_.size() == 1 && ranges_[0].first == ranges_[0].second ? std::optional(ranges_[0].first) : std::nullopt;
}

Language CharacterSet::language(Automaton& automaton) const {
  constexpr std::array<Range, 5> sizes = {
      {{0, 0x7F}, {0x80, 0x7FF}, {0x800, 0xD7FF}, {0xE000, 0xFFFF}, {0x10000, last_code}}};
  Language all = nothing;
  // That joins the ranges which touch.
  for (const auto& [first, last] : ranges_.size() > 1 ? complement().complement().ranges_ : ranges_) {
    for (const auto& [lowest, highest] : sizes) {
      if (first <= highest && last >= lowest)
        all = automaton.either(all, encode_range(automaton, std::max(first, lowest), std::min(last, highest)));
    }
  }
  return all;
}

Language any_character(Automaton& automaton) { return CharacterSet{{0, last_code}}.language(automaton); }

std::string control_bytes(Token token) {
  std::string bytes(1, static_cast<char>(control_mark));
  // As continuation bytes, the digits cannot look like the start of any text.
  for (int shift = 18; shift >= 0; shift -= 6) bytes += static_cast<char>(0x80 | (token >> shift & 63));
  return bytes;
}

}  // namespace puna::grammar
