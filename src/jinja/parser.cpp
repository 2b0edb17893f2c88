#include <algorithm>

#include "base/error.h"
#include "jinja/expression_parser.h"

namespace puna::jinja {
namespace {

template <typename... Expressions>
Statement statement(Action action, Expressions... expressions) {
  Statement result{.action = action};
  (result.expressions.push_back(std::move(expressions)), ...);
  return result;
}

Expression parse_parameter(Cursor& cursor) {
  Expression parameter = cursor.variable(cursor.expect_name());
  if (cursor.accept("=")) cursor.attach(parameter, parse_expression(cursor));
  return parameter;
}

class Parser {
 public:
  explicit Parser(std::string_view source) : cursor_(source) {}

  SyntaxTree parse_template() {
    Body body;
    while (cursor_.peek().kind != LexemeKind::end) body.push_back(parse_statement());
    return {std::move(body), cursor_.take_names()};
  }

 private:
  Statement parse_statement() {
    if (cursor_.peek().kind == LexemeKind::text) {
      return statement(Action::output, cursor_.constant(Value::constant(cursor_.next().text)));
    }
    const bool is_output = cursor_.next().text == "{{";
    Statement result = is_output ? statement(Action::output, parse_tuple(cursor_)) : parse_tag();
    cursor_.expect(is_output ? "}}" : "%}");
    return result;
  }

  /// Stops before the last "%}".
  Statement parse_tag() {
    if (cursor_.accept("if")) return parse_branch();
    if (cursor_.accept("for")) return parse_loop();
    if (cursor_.accept("set")) return parse_assignment();
    if (cursor_.accept("macro")) return parse_macro();
    if (cursor_.accept("call")) return parse_call_block();
    if (cursor_.accept("with")) return parse_with();
    if (cursor_.accept("filter")) return statement(Action::output, parse_block(true, "endfilter"));
    if (cursor_.accept("generation")) return statement(Action::output, parse_block(false, "endgeneration"));
    if (in_loop_ && cursor_.accept("break")) return statement(Action::leave);
    if (in_loop_ && cursor_.accept("continue")) return statement(Action::proceed);
    cursor_.fail_expecting("a tag that can stand here");
  }

  /// Reads the end of the opening tag, then statements, and stops before the name of one of the `closers` tags.
  Body parse_body(std::initializer_list<std::string_view> closers, bool in_loop) {
    const Cursor::Nested nested(cursor_);
    const int line = cursor_.peek().line;
    const bool was_in_loop = std::exchange(in_loop_, in_loop);
    cursor_.accept(":");
    cursor_.expect("%}");
    Body body;
    const auto is_next = [&](std::string_view closer) { return cursor_.sees("{%") && cursor_.sees(closer, 1); };
    while (std::ranges::none_of(closers, is_next)) {
      if (cursor_.peek().kind == LexemeKind::end) {
        cursor_.fail_expecting(fmt::format("{} for the tag on line {}", *closers.begin(), line));
      }
      body.push_back(parse_statement());
    }
    cursor_.next();
    in_loop_ = was_in_loop;
    return body;
  }

  Body parse_last_body(std::string_view closer, bool in_loop) {
    Body body = parse_body({closer}, in_loop);
    cursor_.next();
    return body;
  }

  Statement parse_branch() {
    Statement result{.action = Action::branch};
    for (bool more = true; more; more = cursor_.accept("elif")) {
      result.expressions.push_back(parse_tuple(cursor_, parse_unconditional));
      result.bodies.push_back(parse_body({"endif", "elif", "else"}, in_loop_));
    }
    if (cursor_.next().text == "else") result.bodies.push_back(parse_last_body("endif", in_loop_));
    return result;
  }

  Statement parse_loop() {
    Statement result = statement(Action::loop, parse_tuple(cursor_, parse_target));
    cursor_.expect("in");
    result.expressions.push_back(parse_tuple(cursor_, parse_unconditional));
    if (cursor_.accept("if")) result.expressions.push_back(parse_expression(cursor_));
    cursor_.accept("recursive");  // any loop can be called
    result.bodies.push_back(parse_body({"endfor", "else"}, true));
    result.bodies.push_back(cursor_.next().text == "else" ? parse_last_body("endfor", in_loop_) : Body());
    return result;
  }

  Statement parse_assignment() {
    Expression target = parse_tuple(cursor_, parse_target);
    Expression value = cursor_.accept("=") ? parse_tuple(cursor_) : parse_block(cursor_.accept("|"), "endset");
    return statement(Action::assign, std::move(target), std::move(value));
  }

  Expression parse_block(bool has_filters, std::string_view closer) {
    Expression result = cursor_.node(Form::block);
    if (has_filters) result = parse_filters(cursor_, std::move(result));
    Expression* block = &result;
    while (block->form != Form::block) block = block->operands.data();
    const Cursor::Nested below_filters(cursor_, result.height);
    block->body = parse_last_body(closer, false);
    return result;
  }

  Expression parse_signature() {
    Expression macro = cursor_.node(Form::macro);
    if (cursor_.accept("(")) parse_items(cursor_, macro, ")", parse_parameter);
    return macro;
  }

  Expression with_body(Expression macro, std::string_view closer) {
    const size_t mentions = cursor_.extra_argument_mentions();
    macro.body = parse_last_body(closer, false);
    macro.takes_extra_arguments = cursor_.extra_argument_mentions() > mentions;
    return macro;
  }

  Statement parse_macro() {
    Expression name = cursor_.variable(cursor_.expect_name());
    return statement(Action::assign, std::move(name), with_body(parse_signature(), "endmacro"));
  }

  Statement parse_call_block() {
    Expression caller = parse_signature();
    Expression call = parse_expression(cursor_);
    if (call.form != Form::call) fail_at_line(call.line, "expected a call after the call tag");
    cursor_.attach(call, cursor_.node(Form::named, with_body(std::move(caller), "endcall")));
    call.operands.back().constant = Value::constant("caller");
    return statement(Action::output, std::move(call));
  }

  Statement parse_with() {
    Statement result{.action = Action::with};
    while (!cursor_.sees("%}")) {
      if (!result.expressions.empty()) cursor_.expect(",");
      result.expressions.push_back(parse_target(cursor_));
      cursor_.expect("=");
      result.expressions.push_back(parse_expression(cursor_));
    }
    result.bodies.push_back(parse_last_body("endwith", in_loop_));
    return result;
  }

  Cursor cursor_;
  bool in_loop_ = false;
};

}  // namespace

SyntaxTree parse(std::string_view source) {
  if (source.size() > max_source_bytes) {
    fail("expected a template of at most {} bytes, found {}", max_source_bytes, source.size());
  }
  return Parser(source).parse_template();
}

}  // namespace puna::jinja
