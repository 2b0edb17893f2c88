#include "base/error.h"
#include "jinja/access.h"
#include "jinja/interpreter.h"

namespace puna::jinja {
namespace {

Value cycle(const Call& call) {
  if (call.positional.empty()) fail("loop.cycle needs at least one argument");
  return call.positional[call.self.as<Loop>().index % call.positional.size()];
}

Value changed(const Call& call) {
  const Value current = call.sandbox.list(call.positional);
  return Value::boolean(!equal(call.sandbox, std::exchange(call.self.as<Loop>().last_change, current), current));
}

}  // namespace

Interpreter::Flow Interpreter::run_loop(const Statement& statement, const ScopePointer& scope, const Value& sequence,
                                        size_t depth, TextBuilder& out) {
  const auto loop = sandbox_.make<Loop>();
  loop->statement = &statement;
  loop->scope = scope;
  loop->depth = depth;
  loop->candidates = elements(sandbox_, sequence);
  loop->accepted = sandbox_.list();
  // Jinja runs the `else` unless some pass reaches the end of the body.
  bool completed_a_pass = false;
  for (size_t index = 0; reaches(*loop, index); ++index) {
    loop->index = index;
    const ScopePointer inner = open_scope(scope);
    define(*inner, loop_symbol, Value(Kind::loop, loop));
    assign(statement.expressions[0], loop->accepted.items()[index], *inner);
    const Flow flow = run(statement.bodies[0], inner, out);
    completed_a_pass |= flow == Flow::onward;
    if (flow == Flow::leave) break;
  }
  return completed_a_pass ? Flow::onward : run(statement.bodies[1], open_scope(scope), out);
}

/// Tests candidates until the loop has an item at `index`, or none are left.
bool Interpreter::reaches(Loop& loop, size_t index) {
  const std::vector<Expression>& parts = loop.statement->expressions;
  while (index >= loop.accepted.items().size() && loop.tested < loop.candidates.items().size()) {
    const Value candidate = loop.candidates.items()[loop.tested++];
    if (parts.size() > 2) {
      const ScopePointer scope = open_scope(loop.scope);
      assign(parts[0], candidate, *scope);
      if (!evaluate(parts[2], scope).is_true()) continue;
    }
    sandbox_.push(loop.accepted, candidate);
  }
  return index < loop.accepted.items().size();
}

Value Interpreter::loop_attribute(const Value& value, const Value& name) {
  auto& loop = value.as<Loop>();
  const std::string_view text = name.text();
  const size_t index = loop.index;
  const auto size = [&] {
    reaches(loop, SIZE_MAX);
    return loop.accepted.items().size();
  };
  if (text == "index0") return Value::count(index);
  if (text == "index") return Value::count(index + 1);
  if (text == "first") return Value::boolean(index == 0);
  if (text == "last") return Value::boolean(!reaches(loop, index + 1));
  if (text == "length") return Value::count(size());
  if (text == "revindex") return Value::count(size() - index);
  if (text == "revindex0") return Value::count(size() - index - 1);
  if (text == "previtem" && index > 0) return loop.accepted.items()[index - 1];
  if (text == "nextitem" && reaches(loop, index + 1)) return loop.accepted.items()[index + 1];
  if (text == "depth0") return Value::count(loop.depth);
  if (text == "depth") return Value::count(loop.depth + 1);
  if (text == "cycle") return bind(sandbox_, cycle, value);
  if (text == "changed") return bind(sandbox_, changed, value);
  return name.as_kind(Kind::undefined);
}

}  // namespace puna::jinja
