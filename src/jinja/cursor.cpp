#include "jinja/cursor.h"

#include <algorithm>

#include "base/error.h"

namespace puna::jinja {

Cursor::Cursor(std::string_view source) : lexemes_(read_lexemes(source)) {
  // In the order of the fixed symbols.
  for (const std::string_view name : {"loop", "caller", "varargs", "kwargs"}) intern(name);
}

const Lexeme& Cursor::peek(size_t ahead) const { return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)]; }

const Lexeme& Cursor::next() {
  const Lexeme& lexeme = peek();
  ++position_;
  return lexeme;
}

bool Cursor::sees(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return lexeme.text == word && lexeme.kind != LexemeKind::string && lexeme.kind != LexemeKind::text;
}

bool Cursor::accept(std::string_view word) {
  if (!sees(word)) return false;
  next();
  return true;
}

void Cursor::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(quote(word));
}

std::string_view Cursor::expect_name() {
  if (peek().kind != LexemeKind::name) fail_expecting("a name");
  return next().text;
}

void Cursor::fail_expecting(std::string_view expected) const {
  const std::string found = peek().kind == LexemeKind::end ? "the end of the template" : quote(peek().text);
  fail_at_line(peek().line, fmt::format("expected {}, found {}", expected, found));
}

void Cursor::attach(Expression& parent, Expression operand) const {
  parent.height = std::max(parent.height, operand.height + 1);
  check_nesting(parent.height);
  if (parent.operands.empty()) parent.line = operand.line;
  parent.operands.push_back(std::move(operand));
}

Expression Cursor::constant(Value value) const { return {.line = peek().line, .constant = std::move(value)}; }

Expression Cursor::variable(std::string_view name) {
  const Symbol symbol = intern(name);
  if (symbol == varargs_symbol || symbol == kwargs_symbol) ++extra_argument_mentions_;
  return {.form = Form::variable, .line = peek().line, .symbol = symbol, .constant = names_[symbol]};
}

Symbol Cursor::intern(std::string_view name) {
  const auto [place, is_new] = symbols_.emplace(name, static_cast<Symbol>(names_.size()));
  if (is_new) names_.push_back(Value::constant(name));
  return place->second;
}

void Cursor::check_nesting(int levels) const {
  if (nesting_ + levels <= max_nesting) return;
  fail_at_line(peek().line, fmt::format("tags and expressions nest more than {} levels deep", max_nesting));
}

Cursor::Nested::Nested(Cursor& cursor, int levels) : cursor_(cursor), levels_(levels) {
  cursor.check_nesting(levels);
  cursor.nesting_ += levels;
}

}  // namespace puna::jinja
