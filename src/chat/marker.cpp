#include "chat/marker.h"

#include <algorithm>

#include "grammar/regex.h"

namespace puna {
namespace {

using Kind = Marker::Match::Kind;

constexpr std::string_view space_signs = "~%^";
constexpr std::string_view id_letters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

bool is_space_sign(char sign) { return space_signs.find(sign) != std::string_view::npos; }

Marker::Match match_spelling(std::string_view spelling, std::string_view text, bool is_last) {
  size_t end = 0;
  for (const char sign : spelling) {
    const bool is_run = sign == '#' || is_space_sign(sign);
    if (is_run) end = std::min(text.find_first_not_of(sign == '#' ? id_letters : white_space, end), text.size());
    if (end == text.size() && !is_last) return {Kind::maybe};
    if (!is_run && (end == text.size() || text[end++] != sign)) return {};
  }
  return {Kind::yes, 0, end};
}

}  // namespace

Marker::Match Marker::match(std::string_view text, bool is_last) const {
  Match longest;
  for (const std::string_view spelling : spellings_) {
    const Match own = match_spelling(spelling, text, is_last);
    if (own.is_undecided()) return own;
    if (own && own.end >= longest.end) longest = own;
  }
  return longest;
}

Marker::Match Marker::find(std::string_view text, bool is_last) const {
  for (size_t begin = 0; begin < text.size(); ++begin) {
    const Match own = match(text.substr(begin), is_last);
    if (own.kind != Kind::no) return {own.kind, begin, begin + own.end};
  }
  return {Kind::no, text.size(), text.size()};
}

bool Marker::mentions(std::string_view text) const {
  return std::ranges::any_of(spellings_, [&](std::string_view own) { return own.find(text) != own.npos; });
}

std::string Marker::write(std::string_view id) const {
  std::string text;
  for (const char& sign : spellings_.front())
    text += sign == '~' ? "" : sign == '%' ? " " : sign == '^' ? "\n" : sign == '#' ? id : std::string_view(&sign, 1);
  return text;
}

grammar::Language some_space(grammar::Automaton& automaton) {
  return grammar::compile_regex(automaton, R"(\n{0,2} {0,8})");
}

grammar::Language Marker::language(grammar::Automaton& automaton, const grammar::TokenIndex& tokens) const {
  std::vector<std::pair<std::string, Token>> controls;
  std::ranges::copy_if(tokens.controls(), std::back_inserter(controls),
                       [&](const auto& control) { return mentions(control.first); });
  grammar::Language all = grammar::nothing;
  for (std::string_view rest : spellings_) {
    std::vector<grammar::Language> parts;
    while (!rest.empty()) {
      const auto control =
          std::ranges::find_if(controls, [&](const auto& each) { return rest.starts_with(each.first); });
      const std::string_view piece = rest.substr(0, control == controls.end() ? 1 : control->first.size());
      parts.push_back(control != controls.end()
                          ? automaton.either(automaton.literal(piece), automaton.literal(tokens.bytes(control->second)))
                      : piece == "#"            ? grammar::compile_regex(automaton, "[0-9a-zA-Z]{1,9}")
                      : is_space_sign(piece[0]) ? some_space(automaton)
                                                : automaton.literal(piece));
      rest.remove_prefix(piece.size());
    }
    all = automaton.either(all, automaton.sequence(parts));
  }
  return all;
}

}  // namespace puna
