#include "jinja/expression_parser.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/numbers.h"

namespace puna::jinja {
namespace {

/// Later ones bind tighter. All group to the left, as in Jinja, even `**`.
enum class Precedence : uint8_t { comparison, sum, concatenation, product, power };

struct Spelling {
  std::string_view text;
  Operator operation;
  Precedence precedence;
};

constexpr auto spellings = std::to_array<Spelling>({
    {"==", Operator::equal, Precedence::comparison},
    {"!=", Operator::not_equal, Precedence::comparison},
    {"<", Operator::less, Precedence::comparison},
    {"<=", Operator::less_or_equal, Precedence::comparison},
    {">", Operator::greater, Precedence::comparison},
    {">=", Operator::greater_or_equal, Precedence::comparison},
    {"in", Operator::in, Precedence::comparison},
    {"not", Operator::not_in, Precedence::comparison},
    {"+", Operator::add, Precedence::sum},
    {"-", Operator::subtract, Precedence::sum},
    {"~", Operator::concatenate, Precedence::concatenation},
    {"*", Operator::multiply, Precedence::product},
    {"/", Operator::divide, Precedence::product},
    {"//", Operator::floor_divide, Precedence::product},
    {"%", Operator::modulo, Precedence::product},
    {"**", Operator::power, Precedence::power},
});

std::optional<Operator> accept_operator(Cursor& cursor, Precedence precedence) {
  for (const Spelling& spelling : spellings) {
    if (spelling.precedence != precedence || !cursor.accept(spelling.text)) continue;
    if (spelling.operation == Operator::not_in) cursor.expect("in");
    return spelling.operation;
  }
  return std::nullopt;
}

bool sees_any(const Cursor& cursor, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return cursor.sees(word); });
}

Expression with_name(Expression expression, std::string_view name) {
  expression.constant = Value::constant(name);
  return expression;
}

template <typename Number>
Number take_number(Cursor& cursor) {
  const std::optional<Number> number = parse_number<Number>(cursor.peek().text);
  if (!number) cursor.fail_expecting("a number that fits in 64 bits");
  cursor.next();
  return *number;
}

Expression parse_word(Cursor& cursor) {
  if (cursor.accept("true") || cursor.accept("True")) return cursor.constant(Value::boolean(true));
  if (cursor.accept("false") || cursor.accept("False")) return cursor.constant(Value::boolean(false));
  if (cursor.accept("none") || cursor.accept("None")) return cursor.constant(Value::none());
  return cursor.variable(cursor.expect_name());
}

Expression parse_brackets(Cursor& cursor) {
  if (cursor.accept("(")) {
    Expression inner = cursor.sees(")") ? cursor.node(Form::tuple) : parse_tuple(cursor);
    cursor.expect(")");
    return inner;
  }
  if (cursor.accept("[")) {
    Expression list = cursor.node(Form::list);
    parse_items(cursor, list, "]", parse_expression);
    return list;
  }
  if (!cursor.accept("{")) cursor.fail_expecting("an expression");
  Expression dict = cursor.node(Form::dict);
  parse_items(cursor, dict, "}", [](Cursor& inner) {
    Expression pair = inner.node(Form::tuple, parse_expression(inner));
    inner.expect(":");
    inner.attach(pair, parse_expression(inner));
    return pair;
  });
  return dict;
}

Expression parse_primary(Cursor& cursor) {
  switch (cursor.peek().kind) {
    case LexemeKind::name:
      return parse_word(cursor);
    case LexemeKind::integer:
      return cursor.constant(Value::integer(take_number<int64_t>(cursor)));
    case LexemeKind::floating:
      return cursor.constant(Value::floating(take_number<double>(cursor)));
    case LexemeKind::string: {
      std::string text;
      while (cursor.peek().kind == LexemeKind::string) text += cursor.next().text;
      return cursor.constant(Value::constant(text));
    }
    default:
      return parse_brackets(cursor);
  }
}

Expression parse_argument(Cursor& cursor) {
  if (cursor.accept("*")) return cursor.node(Form::spread, parse_expression(cursor));
  if (cursor.accept("**")) return cursor.node(Form::spread_named, parse_expression(cursor));
  if (!cursor.sees("=", 1)) return parse_expression(cursor);
  const std::string_view name = cursor.expect_name();
  cursor.next();
  return with_name(cursor.node(Form::named, parse_expression(cursor)), name);
}

Expression parse_bound(Cursor& cursor) {
  return sees_any(cursor, {":", "]"}) ? cursor.constant(Value::none()) : parse_expression(cursor);
}

Expression parse_subscript(Cursor& cursor, Expression object) {
  if (cursor.sees("]")) cursor.fail_expecting("an index");
  Expression result = cursor.node(Form::item, std::move(object), parse_bound(cursor));
  if (cursor.accept(":")) {
    result.form = Form::slice;
    cursor.attach(result, parse_bound(cursor));
    cursor.accept(":");
    cursor.attach(result, parse_bound(cursor));
  }
  cursor.expect("]");
  return result;
}

Expression parse_postfix(Cursor& cursor, Expression result) {
  while (true) {
    if (cursor.accept("[")) {
      result = parse_subscript(cursor, std::move(result));
    } else if (cursor.accept("(")) {
      result = cursor.node(Form::call, std::move(result));
      parse_items(cursor, result, ")", parse_argument);
    } else if (!cursor.accept(".")) {
      return result;
    } else if (cursor.peek().kind == LexemeKind::integer) {
      result = cursor.node(Form::item, std::move(result), parse_primary(cursor));
    } else {
      result = with_name(cursor.node(Form::attribute, std::move(result)), cursor.expect_name());
    }
  }
}

Expression parse_named_function(Cursor& cursor, Expression subject, Function (*find)(std::string_view)) {
  Expression result = with_name(cursor.node(Form::filter, std::move(subject)), cursor.expect_name());
  result.function = find(result.constant.text());
  if (cursor.accept("(")) parse_items(cursor, result, ")", parse_argument);
  return result;
}

/// A test may take one argument without brackets, as in `x is in list`.
bool sees_bare_argument(const Cursor& cursor) {
  const LexemeKind kind = cursor.peek().kind;
  if (kind == LexemeKind::name) return !sees_any(cursor, {"else", "or", "and"});
  return kind == LexemeKind::string || kind == LexemeKind::integer || kind == LexemeKind::floating ||
         sees_any(cursor, {"[", "{"});
}

Expression parse_test(Cursor& cursor, Expression subject) {
  const bool is_negated = cursor.accept("not");
  const bool has_brackets = cursor.sees("(", 1);
  Expression result = parse_named_function(cursor, std::move(subject), find_test);
  if (!has_brackets && sees_bare_argument(cursor)) cursor.attach(result, parse_postfix(cursor, parse_primary(cursor)));
  return is_negated ? cursor.node(Form::logical_not, std::move(result)) : std::move(result);
}

Expression parse_signed(Cursor& cursor) {
  if (!sees_any(cursor, {"-", "+"})) return parse_postfix(cursor, parse_primary(cursor));
  const Cursor::Nested nested(cursor);
  return cursor.next().text == "-" ? cursor.node(Form::negation, parse_signed(cursor)) : parse_signed(cursor);
}

Expression parse_filtered(Cursor& cursor) {
  Expression result = parse_signed(cursor);
  while (sees_any(cursor, {"|", "is"})) {
    const auto parse_step = cursor.next().text == "|" ? parse_filters : parse_test;
    result = parse_step(cursor, std::move(result));
  }
  return result;
}

Expression parse_binary(Cursor& cursor, Precedence precedence) {
  const auto parse_operand = [&] {
    if (precedence == Precedence::power) return parse_filtered(cursor);
    return parse_binary(cursor, static_cast<Precedence>(static_cast<int>(precedence) + 1));
  };
  Expression result = parse_operand();
  while (const auto operation = accept_operator(cursor, precedence)) {
    result = cursor.node(Form::binary, std::move(result), parse_operand());
    result.operation = *operation;
  }
  return result;
}

Expression parse_comparison(Cursor& cursor) {
  Expression chain = cursor.node(Form::comparison, parse_binary(cursor, Precedence::sum));
  while (const auto operation = accept_operator(cursor, Precedence::comparison)) {
    cursor.attach(chain, cursor.node(Form::link, parse_binary(cursor, Precedence::sum)));
    chain.operands.back().operation = *operation;
  }
  return std::move(chain.operands.size() == 1 ? chain.operands.front() : chain);
}

Expression parse_not(Cursor& cursor) {
  if (!cursor.accept("not")) return parse_comparison(cursor);
  const Cursor::Nested nested(cursor);
  return cursor.node(Form::logical_not, parse_not(cursor));
}

Expression parse_and(Cursor& cursor) {
  Expression result = parse_not(cursor);
  while (cursor.accept("and")) result = cursor.node(Form::logical_and, std::move(result), parse_not(cursor));
  return result;
}

}  // namespace

Expression parse_unconditional(Cursor& cursor) {
  Expression result = parse_and(cursor);
  while (cursor.accept("or")) result = cursor.node(Form::logical_or, std::move(result), parse_and(cursor));
  return result;
}

Expression parse_expression(Cursor& cursor) {
  const Cursor::Nested nested(cursor);
  Expression result = parse_unconditional(cursor);
  while (cursor.accept("if")) {
    result = cursor.node(Form::conditional, std::move(result), parse_unconditional(cursor));
    cursor.attach(result, cursor.accept("else") ? parse_expression(cursor) : cursor.constant({}));
  }
  return result;
}

Expression parse_tuple(Cursor& cursor, Expression (*parse_item)(Cursor&)) {
  Expression first = parse_item(cursor);
  if (!cursor.sees(",")) return first;
  Expression tuple = cursor.node(Form::tuple, std::move(first));
  while (cursor.accept(",") && !sees_any(cursor, {")", "}}", "%}", "in", "="}))
    cursor.attach(tuple, parse_item(cursor));
  return tuple;
}

Expression parse_target(Cursor& cursor) {
  const Cursor::Nested nested(cursor);
  if (cursor.accept("(")) {
    Expression targets = parse_tuple(cursor, parse_target);
    cursor.expect(")");
    return targets;
  }
  Expression name = cursor.variable(cursor.expect_name());
  if (!cursor.accept(".")) return name;
  return with_name(cursor.node(Form::attribute, std::move(name)), cursor.expect_name());
}

Expression parse_filters(Cursor& cursor, Expression subject) {
  subject = parse_named_function(cursor, std::move(subject), find_filter);
  while (cursor.accept("|")) subject = parse_named_function(cursor, std::move(subject), find_filter);
  return subject;
}

void parse_items(Cursor& cursor, Expression& parent, std::string_view closer, Expression (*parse_item)(Cursor&)) {
  while (!cursor.accept(closer)) {
    cursor.attach(parent, parse_item(cursor));
    if (!cursor.accept(",") && !cursor.sees(closer)) cursor.fail_expecting("a comma or " + std::string(closer));
  }
}

}  // namespace puna::jinja
