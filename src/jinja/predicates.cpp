// What Jinja calls tests: the names that follow `is`.
#include <array>

#include "jinja/builtins.h"
#include "jinja/operators.h"
#include "jinja/print.h"

namespace puna::jinja {
namespace {

template <Kind... kinds>
Value is_kind(const Call& call) {
  return Value::boolean((call.self.is(kinds) || ...));
}

template <Operator operation>
Value relates(const Call& call) {
  return apply(call.sandbox, operation, call.self, call.required(0, "other"));
}

Value leaves_remainder(const Call& call, const Value& divisor, int64_t remainder) {
  const Value found = apply(call.sandbox, Operator::modulo, call.self, divisor);
  return Value::boolean(equal(call.sandbox, found, Value::integer(remainder)));
}

template <bool upper>
Value is_in_case(const Call& call) {
  return Value::boolean(has_only_case(call.sandbox, to_string(call.sandbox, call.self).text(), upper));
}

using enum Kind;

// Python asks an object whether it has the methods, and Jinja's undefined value has them all.
constexpr auto table = std::to_array<NamedFunction>({
    {"!=", relates<Operator::not_equal>},
    {"<", relates<Operator::less>},
    {"<=", relates<Operator::less_or_equal>},
    {"==", relates<Operator::equal>},
    {">", relates<Operator::greater>},
    {">=", relates<Operator::greater_or_equal>},
    {"boolean", is_kind<boolean>},
    {"callable", is_kind<undefined, loop, macro, builtin>},
    {"defined", [](const Call& call) { return Value::boolean(call.self.is_defined()); }},
    {"divisibleby", [](const Call& call) { return leaves_remainder(call, call.required(0, "num"), 0); }},
    {"eq", relates<Operator::equal>},
    {"equalto", relates<Operator::equal>},
    {"escaped", is_kind<markup>},
    {"even", [](const Call& call) { return leaves_remainder(call, Value::integer(2), 0); }},
    {"false", [](const Call& call) { return Value::boolean(call.self.is_same(Value::boolean(false))); }},
    {"float", is_kind<floating>},
    {"ge", relates<Operator::greater_or_equal>},
    {"greaterthan", relates<Operator::greater>},
    {"gt", relates<Operator::greater>},
    {"in", relates<Operator::in>},
    {"integer", is_kind<integer, large_integer>},
    {"iterable", is_kind<undefined, string, markup, list, tuple, view, generator, dict, loop>},
    {"le", relates<Operator::less_or_equal>},
    {"lessthan", relates<Operator::less>},
    {"lower", is_in_case<false>},
    {"lt", relates<Operator::less>},
    {"mapping", is_kind<dict>},
    {"ne", relates<Operator::not_equal>},
    {"none", is_kind<none>},
    {"number", is_kind<boolean, integer, large_integer, floating>},
    {"odd", [](const Call& call) { return leaves_remainder(call, Value::integer(2), 1); }},
    {"sameas", [](const Call& call) { return Value::boolean(call.self.is_same(call.required(0, "other"))); }},
    {"sequence", is_kind<undefined, string, markup, list, tuple, dict>},
    {"string", is_kind<string, markup>},
    {"true", [](const Call& call) { return Value::boolean(call.self.is_same(Value::boolean(true))); }},
    {"undefined", is_kind<undefined>},
    {"upper", is_in_case<true>},
});

}  // namespace

Function find_test(std::string_view name) { return find_function(table, name); }

}  // namespace puna::jinja
