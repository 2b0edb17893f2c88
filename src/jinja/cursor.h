#pragma once

#include "jinja/lexer.h"
#include "jinja/syntax.h"

namespace puna::jinja {

/// A parser's place among the lexemes, with the names that it has met.
class Cursor {
 public:
  explicit Cursor(std::string_view source);

  const Lexeme& peek(size_t ahead = 0) const;
  const Lexeme& next();
  /// Whether a keyword, a delimiter or punctuation is ahead; strings and text never match.
  bool sees(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  std::string_view expect_name();
  [[noreturn]] void fail_expecting(std::string_view expected) const;

  /// A node on the current line. Trees stay low enough to be walked and destroyed recursively.
  template <typename... Operands>
  Expression node(Form form, Operands... operands) const {
    Expression result{.form = form, .line = peek().line};
    (attach(result, std::move(operands)), ...);
    return result;
  }
  void attach(Expression& parent, Expression operand) const;
  Expression constant(Value value) const;
  Expression variable(std::string_view name);

  /// How often varargs or kwargs have been named so far.
  size_t extra_argument_mentions() const { return extra_argument_mentions_; }
  std::vector<Value> take_names() { return std::move(names_); }

  /// Counts levels of nesting for as long as it lives.
  class Nested {
   public:
    explicit Nested(Cursor& cursor, int levels = 1);
    ~Nested() { cursor_.nesting_ -= levels_; }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;

   private:
    Cursor& cursor_;
    int levels_;
  };

 private:
  Symbol intern(std::string_view name);
  void check_nesting(int levels) const;

  std::vector<Lexeme> lexemes_;
  size_t position_ = 0;
  int nesting_ = 0;
  std::vector<Value> names_;
  std::map<std::string, Symbol, std::less<>> symbols_;
  size_t extra_argument_mentions_ = 0;
};

}  // namespace puna::jinja
