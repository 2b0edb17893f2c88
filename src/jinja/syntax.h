#pragma once

#include "jinja/builtins.h"
#include "jinja/operators.h"

namespace puna::jinja {

/// A variable's name, as an index into SyntaxTree::names.
using Symbol = uint32_t;

/// The names that the interpreter binds itself have fixed symbols.
constexpr Symbol loop_symbol = 0;
constexpr Symbol caller_symbol = 1;
constexpr Symbol varargs_symbol = 2;
constexpr Symbol kwargs_symbol = 3;

struct Statement;
using Body = std::vector<Statement>;

/// Each comment lists the operands.
enum class Form : uint8_t {
  constant,
  variable,
  list,          // items
  tuple,         // items
  dict,          // a tuple of a key and a value for each entry
  attribute,     // object; `constant` is the name
  item,          // object, key
  slice,         // object, start, stop, step
  negation,      // number
  logical_not,   // operand
  logical_and,   // left, right
  logical_or,    // left, right
  binary,        // left, right
  comparison,    // the first operand, then a `link` for each comparison of the chain
  link,          // right
  conditional,   // value, condition, alternative
  call,          // callee, arguments
  filter,        // subject, arguments; `constant` is the name of the filter or test
  named,         // an argument's value; `constant` is its name
  spread,        // *arguments
  spread_named,  // **arguments
  block,         // none; the text that `body` writes
  macro,         // a `variable` for each parameter, whose operand, if any, is the default
};

struct Expression {
  Form form = Form::constant;
  Operator operation = Operator::add;
  bool takes_extra_arguments = false;  // a macro that mentions varargs or kwargs
  int line = 0;
  int height = 1;
  Symbol symbol = 0;
  Value constant;
  Function function = nullptr;  // null for an unknown filter, which fails only if it is reached
  std::vector<Expression> operands;
  Body body;
};

/// Macros, call blocks, filter blocks and block assignments are outputs or assignments of a macro or a block.
enum class Action : uint8_t {
  output,   // value
  assign,   // target, value
  branch,   // a condition for each body, except for a final `else`
  loop,     // target, sequence and perhaps a condition; the body and its `else`
  with,     // targets and values in turn; the body
  leave,    // break
  proceed,  // continue
};

struct Statement {
  Action action = Action::output;
  std::vector<Expression> expressions;
  std::vector<Body> bodies;
};

struct SyntaxTree {
  Body body;
  std::vector<Value> names;
};

/// Fails, with the line, on a syntax error or when the source passes a limit.
SyntaxTree parse(std::string_view source);

}  // namespace puna::jinja
