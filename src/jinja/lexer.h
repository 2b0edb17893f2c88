#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace puna::jinja {

enum class LexemeKind : uint8_t { text, opener, closer, name, string, integer, floating, punctuation, end };

struct Lexeme {
  LexemeKind kind = LexemeKind::end;
  std::string text;  // a string's is unescaped; an opener's is "{{" or "{%", a closer's "}}" or "%}"
  int line = 0;
};

/// Cuts a template into lexemes, the last of kind `end`. White space around tags goes as with Jinja's trim_blocks and
/// lstrip_blocks, and comments are dropped.
std::vector<Lexeme> read_lexemes(std::string_view source);

[[noreturn]] void fail_at_line(int line, std::string_view message);

}  // namespace puna::jinja
