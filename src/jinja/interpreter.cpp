#include "jinja/interpreter.h"

#include <algorithm>

#include "base/error.h"
#include "jinja/access.h"
#include "jinja/lexer.h"
#include "jinja/print.h"

namespace puna::jinja {
namespace {

template <typename Variables>
auto find_variable(Sandbox& sandbox, Variables& variables, Symbol symbol) {
  sandbox.step(variables.size() / 16);
  return std::ranges::find(variables, symbol, &std::pair<Symbol, Value>::first);
}

}  // namespace

Value Interpreter::render(const SyntaxTree& tree, const Value& variables) {
  try {
    const ScopePointer scope = open_scope(nullptr);
    for (Symbol symbol = 0; symbol < tree.names.size(); ++symbol) {
      if (const Value* given = sandbox_.find(variables, tree.names[symbol])) {
        define(*scope, symbol, *given);
      } else if (const Function function = find_function(global_functions(), tree.names[symbol].text())) {
        define(*scope, symbol, bind(sandbox_, function, {}));
      }
    }
    return capture(tree.body, scope);
  } catch (const Error& error) {
    fail_at_line(line_, error.what());
  }
}

ScopePointer Interpreter::open_scope(const ScopePointer& parent) {
  ScopePointer scope = sandbox_.make<Scope>();
  scope->parent = parent;
  return scope;
}

void Interpreter::define(Scope& scope, Symbol symbol, Value value) {
  if (const auto found = find_variable(sandbox_, scope.variables, symbol); found != scope.variables.end()) {
    found->second = std::move(value);
  } else {
    scope.variables.emplace_back(symbol, std::move(value));
    sandbox_.grow(scope, sizeof(scope.variables.back()));
  }
}

Value Interpreter::look_up(const Expression& variable, const Scope& scope) {
  size_t searched = 0;
  for (const Scope* level = &scope; level != nullptr; level = level->parent.get()) {
    if (++searched % 4 == 0) sandbox_.step();
    const auto found = find_variable(sandbox_, level->variables, variable.symbol);
    if (found != level->variables.end()) return found->second;
  }
  return variable.constant.as_kind(Kind::undefined);
}

void Interpreter::assign(const Expression& target, const Value& value, Scope& scope) {
  const Sandbox::Level level(sandbox_);
  line_ = target.line;
  if (target.form == Form::variable) {
    define(scope, target.symbol, value);
  } else if (target.form == Form::attribute) {
    const Value owner = look_up(target.operands[0], scope);
    if (!owner.is(Kind::name_space)) owner.fail_expecting("a namespace to assign to");
    sandbox_.set(owner, target.constant, value);
  } else {
    const Value parts = elements(sandbox_, value);
    const size_t count = target.operands.size();
    if (parts.items().size() != count) fail("expected {} values to unpack, found {}", count, parts.items().size());
    for (size_t index = 0; index < count; ++index) assign(target.operands[index], parts.items()[index], scope);
  }
}

Value Interpreter::capture(const Body& body, const ScopePointer& scope) {
  TextBuilder out(sandbox_);
  run(body, scope, out);
  return out.finish();
}

Interpreter::Flow Interpreter::run(const Body& body, const ScopePointer& scope, TextBuilder& out) {
  const Sandbox::Level level(sandbox_);
  for (const Statement& statement : body) {
    if (const Flow flow = run(statement, scope, out); flow != Flow::onward) return flow;
  }
  return Flow::onward;
}

Interpreter::Flow Interpreter::run(const Statement& statement, const ScopePointer& scope, TextBuilder& out) {
  switch (statement.action) {
    case Action::output:
      print(out, evaluate(statement.expressions[0], scope));
      break;
    case Action::assign:
      assign(statement.expressions[0], evaluate(statement.expressions[1], scope), *scope);
      break;
    case Action::branch:
      return run_branch(statement, scope, out);
    case Action::loop:
      return run_loop(statement, scope, evaluate(statement.expressions[1], scope), 0, out);
    case Action::with:
      return run_with(statement, scope, out);
    case Action::leave:
      return Flow::leave;
    case Action::proceed:
      return Flow::proceed;
  }
  return Flow::onward;
}

Interpreter::Flow Interpreter::run_branch(const Statement& statement, const ScopePointer& scope, TextBuilder& out) {
  for (size_t index = 0; index < statement.bodies.size(); ++index) {
    if (index == statement.expressions.size() || evaluate(statement.expressions[index], scope).is_true()) {
      return run(statement.bodies[index], scope, out);
    }
  }
  return Flow::onward;
}

Interpreter::Flow Interpreter::run_with(const Statement& statement, const ScopePointer& scope, TextBuilder& out) {
  const ScopePointer inner = open_scope(scope);
  for (size_t index = 0; index < statement.expressions.size(); index += 2) {
    assign(statement.expressions[index], evaluate(statement.expressions[index + 1], scope), *inner);
  }
  return run(statement.bodies[0], inner, out);
}

}  // namespace puna::jinja
