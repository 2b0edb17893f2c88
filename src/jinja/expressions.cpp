#include <algorithm>

#include "base/error.h"
#include "jinja/access.h"
#include "jinja/interpreter.h"

namespace puna::jinja {
namespace {

void check_argument_count(const Call& call, size_t more) {
  call.sandbox.step(more);
  if (call.positional.size() + call.named.size() + more > max_arguments) {
    fail("a call has more than {} arguments", max_arguments);
  }
}

std::optional<Value> take_named(Call& call, std::string_view name) {
  call.sandbox.copy(call.named.size() * (name.size() + sizeof(Value)));
  const auto found = std::ranges::find(call.named, name, [](const auto& entry) { return entry.first.text(); });
  if (found == call.named.end()) return std::nullopt;
  Value value = found->second;
  call.named.erase(found);
  return value;
}

}  // namespace

Value Interpreter::evaluate(const Expression& expression, const ScopePointer& scope) {
  line_ = expression.line;
  const Sandbox::Level level(sandbox_);
  switch (expression.form) {
    case Form::constant:
      return expression.constant;
    case Form::variable:
      return look_up(expression, *scope);
    case Form::list:
    case Form::tuple:
    case Form::dict:
      return evaluate_container(expression, scope);
    case Form::attribute:
    case Form::item:
    case Form::slice:
      return evaluate_access(expression, scope);
    case Form::comparison:
      return evaluate_comparison(expression, scope);
    case Form::conditional:
      return evaluate(expression.operands[evaluate(expression.operands[1], scope).is_true() ? 0 : 2], scope);
    case Form::call:
    case Form::filter:
      return evaluate_call(expression, scope);
    case Form::block:
      return capture(expression.body, open_scope(scope));
    case Form::macro: {
      auto macro = sandbox_.make<Macro>();
      macro->definition = &expression;
      macro->scope = scope;
      return {Kind::macro, std::move(macro)};
    }
    default:
      return evaluate_operator(expression, scope);
  }
}

Value Interpreter::evaluate_container(const Expression& expression, const ScopePointer& scope) {
  const bool is_dict = expression.form == Form::dict;
  Value result =
      is_dict ? sandbox_.dict() : sandbox_.list({}, expression.form == Form::list ? Kind::list : Kind::tuple);
  for (const Expression& operand : expression.operands) {
    const Value member = evaluate(operand, scope);
    if (is_dict) {
      sandbox_.set(result, member.items()[0], member.items()[1]);
    } else {
      sandbox_.push(result, member);
    }
  }
  return result;
}

Value Interpreter::evaluate_access(const Expression& expression, const ScopePointer& scope) {
  const Value object = evaluate(expression.operands[0], scope);
  const Value key = expression.form == Form::attribute ? expression.constant : evaluate(expression.operands[1], scope);
  if (expression.form == Form::slice) {
    const Value stop = evaluate(expression.operands[2], scope);
    return slice(sandbox_, object, key, stop, evaluate(expression.operands[3], scope));
  }
  if (object.is(Kind::loop)) return loop_attribute(object, key);
  return expression.form == Form::attribute ? attribute(sandbox_, object, key) : item(sandbox_, object, key);
}

Value Interpreter::evaluate_operator(const Expression& expression, const ScopePointer& scope) {
  Value left = evaluate(expression.operands[0], scope);
  if (expression.form == Form::negation) return negate(left);
  if (expression.form == Form::logical_not) return Value::boolean(!left.is_true());
  if (expression.form == Form::binary) {
    return apply(sandbox_, expression.operation, left, evaluate(expression.operands[1], scope));
  }
  const bool is_decided = left.is_true() == (expression.form == Form::logical_or);
  return is_decided ? left : evaluate(expression.operands[1], scope);
}

Value Interpreter::evaluate_comparison(const Expression& expression, const ScopePointer& scope) {
  Value left = evaluate(expression.operands[0], scope);
  for (const Expression& link : std::span(expression.operands).subspan(1)) {
    Value right = evaluate(link.operands[0], scope);
    if (!apply(sandbox_, link.operation, left, right).is_true()) return Value::boolean(false);
    left = std::move(right);
  }
  return Value::boolean(true);
}

Value Interpreter::evaluate_call(const Expression& expression, const ScopePointer& scope) {
  const Value subject = evaluate(expression.operands[0], scope);
  Call call{.sandbox = sandbox_, .self = subject};
  for (const Expression& argument : std::span(expression.operands).subspan(1)) add_argument(call, argument, scope);
  line_ = expression.line;
  if (expression.form == Form::filter) {
    if (expression.function == nullptr) fail("there is no filter or test called {}", quote(expression.constant.text()));
    return expression.function(call);
  }
  if (subject.is(Kind::builtin)) {
    call.self = subject.as<Builtin>().self;
    return subject.as<Builtin>().function(call);
  }
  if (subject.is(Kind::loop)) {
    const auto& loop = subject.as<Loop>();
    TextBuilder out(sandbox_);
    run_loop(*loop.statement, loop.scope, call.required(0, "iterable"), loop.depth + 1, out);
    return out.finish();
  }
  if (!subject.is(Kind::macro)) subject.fail_expecting("a macro or a function to call");
  Value result = call_macro(subject.as<Macro>(), call);
  line_ = expression.line;
  return result;
}

void Interpreter::add_argument(Call& call, const Expression& argument, const ScopePointer& scope) {
  if (argument.form == Form::spread) {
    const Value values = elements(sandbox_, evaluate(argument.operands[0], scope));
    check_argument_count(call, values.items().size());
    call.positional.insert(call.positional.end(), values.items().begin(), values.items().end());
  } else if (argument.form == Form::spread_named) {
    const Value pairs = entries(sandbox_, evaluate(argument.operands[0], scope), Kind::list);
    check_argument_count(call, pairs.items().size());
    for (const Value& pair : pairs.items()) call.named.emplace_back(pair.items()[0], pair.items()[1]);
  } else if (argument.form == Form::named) {
    check_argument_count(call, 1);
    call.named.emplace_back(argument.constant, evaluate(argument.operands[0], scope));
  } else {
    check_argument_count(call, 1);
    call.positional.push_back(evaluate(argument, scope));
  }
}

Value Interpreter::call_macro(const Macro& macro, Call& call) {
  const Expression& definition = *macro.definition;
  const ScopePointer scope = open_scope(macro.scope);
  if (const auto caller = take_named(call, "caller")) define(*scope, caller_symbol, *caller);
  auto next = call.positional.begin();
  for (const Expression& parameter : definition.operands) {
    std::optional<Value> value = next != call.positional.end() ? *next++ : take_named(call, parameter.constant.text());
    if (!value && !parameter.operands.empty()) value = evaluate(parameter.operands[0], scope);
    define(*scope, parameter.symbol, value.value_or(parameter.constant.as_kind(Kind::undefined)));
  }
  if (definition.takes_extra_arguments) {
    define(*scope, varargs_symbol, sandbox_.list({next, call.positional.end()}, Kind::tuple));
    define(*scope, kwargs_symbol, call.named_dict());
  } else if (next != call.positional.end()) {
    fail("expected at most {} arguments for the macro, found {}", definition.operands.size(), call.positional.size());
  } else if (!call.named.empty()) {
    fail("the macro has no further parameter called {}", quote(call.named.front().first.text()));
  }
  return capture(definition.body, scope);
}

}  // namespace puna::jinja
