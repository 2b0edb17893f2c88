#include "grammar/gbnf.h"

#include <charconv>
#include <map>

#include "base/error.h"
#include "grammar/source_reader.h"

namespace puna::grammar {
namespace {

constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

class GbnfParser {
 public:
  GbnfParser(Automaton& automaton, std::string_view source, const TokenIndex& tokens)
      : automaton_(automaton), source_(source), tokens_(tokens) {}

  Language read_all() {
    for (skip_space(); !source_.is_at_end(); skip_space()) read_rule();
    automaton_.finish();
    for (const auto& [name, rule] : rules_) {
      source_.move_to(rule.place);
      if (!rule.is_defined) source_.refuse(fmt::format("the rule {} is not defined", quote(name)));
      if (automaton_.is_left_recursive(rule.language))
        source_.refuse(fmt::format("the rule {} leads to left recursion; use * or + instead", quote(name)));
    }
    if (!rules_.contains("root")) fail("the grammar has no rule named root");
    return rules_["root"].language;
  }

 private:
  struct Rule {
    Language language = nothing;
    size_t place = 0;  // of its definition, or until then of its first use
    bool is_defined = false;
  };

  void skip_space() {
    for (source_.take_while(" \t\r\n"); source_.take("#"); source_.take_while(" \t\r\n"))
      source_.move_to(source_.place() + std::min(source_.rest().find_first_of("\r\n"), source_.rest().size()));
  }

  Rule& read_name() {
    const size_t place = source_.place();
    const std::string_view name = source_.take_while(name_letters);
    if (name.empty()) source_.refuse("expected a rule's name");
    const auto [entry, is_new] = rules_.try_emplace(name);
    if (is_new) entry->second = {automaton_.declare_rule(), place};
    return entry->second;
  }

  /// As in llama.cpp, a later definition replaces an earlier one.
  void read_rule() {
    const size_t place = source_.place();
    Rule& rule = read_name();
    skip_space();
    source_.expect("::=");
    automaton_.define_rule(rule.language, read_choice());
    rule = {rule.language, place, true};
  }

  /// A rule ends where the next one starts, so it may take any number of lines.
  bool is_at_rule() {
    const size_t place = source_.place();
    const bool has_name = !source_.take_while(name_letters).empty();
    skip_space();
    const bool is_defined_here = has_name && source_.take("::=");
    source_.move_to(place);
    return is_defined_here;
  }

  Language read_choice() {
    Language all = nothing;
    do {
      std::vector<Language> parts;
      for (skip_space(); !source_.is_at_end() && !source_.is_at_one_of("|)") && !is_at_rule();) {
        Language part = read_part();
        for (skip_space(); const std::optional<SourceReader::Count> count = source_.take_count(); skip_space())
          part = automaton_.repeat(part, count->first, count->second);
        parts.push_back(part);
      }
      all = automaton_.either(all, automaton_.sequence(parts));
    } while (source_.take("|"));
    return all;
  }

  Language read_part() {
    if (source_.take("(")) return source_.within_parentheses([&] { return read_choice(); });
    if (source_.take("[")) return source_.take_class([&] { return read_character(); }).language(automaton_);
    if (source_.take(".")) return any_character(automaton_);
    if (source_.is_at_one_of("<")) {
      // A reply may end wherever its grammar does.
      const Token token = read_token();
      return std::ranges::binary_search(tokens_.endings(), token) ? empty : automaton_.literal(tokens_.bytes(token));
    }
    if (source_.take("!")) return read_other_tokens();
    if (source_.is_at_one_of(name_letters)) return read_name().language;
    if (!source_.take("\"")) source_.refuse("expected a string, a class, a name or a parenthesis");
    std::vector<Language> characters;
    while (!source_.take("\"")) {
      if (source_.is_at_end()) source_.expect("\"");
      characters.push_back(read_character().language(automaton_));
    }
    return automaton_.sequence(characters);
  }

  /// A grammar sees bytes, so "any other token" is a character, and a run of them is a text without the token's bytes.
  Language read_other_tokens() {
    const Token token = read_token();
    if (tokens_.is_control(token)) return any_character(automaton_);
    if (!source_.is_at_one_of("*+")) source_.refuse("after a token of text that is ruled out, expected * or +");
    const Language text = automaton_.repeat(any_character(automaton_), source_.take_count()->first);
    return automaton_.except(text, automaton_.sequence({anything, automaton_.literal(tokens_.bytes(token)), anything}));
  }

  /// <[123]>, or a spelling such as <think>.
  Token read_token() {
    const bool is_number = source_.take("<[");
    const std::string_view text = source_.take_until(is_number ? "]>" : ">");
    Token token = -1;
    if (!is_number) token = tokens_.find(std::string(text) + '>').value_or(-1);
    if (is_number && std::from_chars(text.begin(), text.end(), token).ptr != text.end()) token = -1;
    if (token < 0 || static_cast<size_t>(token) >= tokens_.size() || tokens_.bytes(token).empty())
      source_.refuse("the model has no such token");
    return token;
  }

  CharacterSet read_character() {
    char32_t code = source_.take_character();
    if (code == '\\') code = read_escape();
    return {{code, code}};
  }

  char32_t read_escape() {
    if (source_.take("x")) return source_.take_hexadecimal(2);
    if (source_.take("u")) return source_.take_hexadecimal(4);
    if (source_.take("U")) return source_.take_hexadecimal(8);
    if (source_.take("t")) return '\t';
    if (source_.take("r")) return '\r';
    if (source_.take("n")) return '\n';
    if (source_.is_at_one_of(name_letters) && !source_.is_at_one_of("-")) source_.refuse("this escape is unknown");
    return source_.take_character();
  }

  Automaton& automaton_;
  SourceReader source_;
  const TokenIndex& tokens_;
  std::map<std::string_view, Rule> rules_;
};

}  // namespace

Language compile_gbnf(Automaton& automaton, std::string_view source, const TokenIndex& tokens) {
  return GbnfParser(automaton, source, tokens).read_all();
}

}  // namespace puna::grammar
