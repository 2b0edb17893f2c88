#include "jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <set>

#include "base/error.h"
#include "jinja/access.h"
#include "jinja/format.h"
#include "jinja/print.h"

namespace puna::jinja {
namespace {

[[noreturn]] void fail_operands(std::string_view action, const Value& left, const Value& right) {
  left.require_defined();
  right.require_defined();
  fail("cannot {} {} and {}", action, left.type_name(), right.type_name());
}

void check_overflow(bool overflowed) {
  if (overflowed) fail("an integer does not fit in 64 bits");
}

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) check_overflow(__builtin_mul_overflow(result, base, &result));
    if (exponent > 1) check_overflow(__builtin_mul_overflow(base, base, &base));
  }
  return result;
}

int64_t integer_arithmetic(Operator operation, int64_t left, int64_t right) {
  int64_t result = 0;
  switch (operation) {
    case Operator::add:
      check_overflow(__builtin_add_overflow(left, right, &result));
      return result;
    case Operator::subtract:
      check_overflow(__builtin_sub_overflow(left, right, &result));
      return result;
    case Operator::multiply:
      check_overflow(__builtin_mul_overflow(left, right, &result));
      return result;
    case Operator::power:
      return integer_power(left, right);
    default:
      check_overflow(left == INT64_MIN && right == -1);
      // C++ rounds a quotient toward zero, Python down.
      const int64_t excess = left % right != 0 && (left < 0) != (right < 0) ? 1 : 0;
      return operation == Operator::modulo ? left % right + excess * right : left / right - excess;
  }
}

double float_arithmetic(Operator operation, double left, double right) {
  switch (operation) {
    case Operator::add:
      return left + right;
    case Operator::subtract:
      return left - right;
    case Operator::multiply:
      return left * right;
    case Operator::divide:
      return left / right;
    case Operator::power:
      return std::pow(left, right);
    default:
      double remainder = std::fmod(left, right);
      if (remainder != 0 && (remainder < 0) != (right < 0)) remainder += right;
      return operation == Operator::modulo ? std::copysign(remainder, right) : std::round((left - remainder) / right);
  }
}

Value arithmetic(Operator operation, const Value& left, const Value& right) {
  if (!left.is_number() || !right.is_number()) fail_operands("do arithmetic on", left, right);
  const bool divides = operation >= Operator::divide && operation <= Operator::modulo;
  if (divides && !right.is_true()) fail("division by zero");
  const bool gives_fraction = operation == Operator::divide || (operation == Operator::power && right.to_double() < 0);
  if (left.is_integral() && right.is_integral() && !gives_fraction) {
    return Value::integer(integer_arithmetic(operation, left.to_integer(), right.to_integer()));
  }
  return Value::floating(float_arithmetic(operation, left.to_double(), right.to_double()));
}

Value concatenate(Sandbox& sandbox, const Value& left, const Value& right) {
  TextBuilder out(sandbox);
  print(out, left);
  print(out, right);
  return out.finish();
}

Value add(Sandbox& sandbox, const Value& left, const Value& right) {
  if (left.is(Kind::string) && right.is(Kind::string)) return concatenate(sandbox, left, right);
  if (left.is_string() && right.is_string()) {
    return concatenate(sandbox, escape(sandbox, left), escape(sandbox, right)).as_kind(Kind::markup);
  }
  if (left.is_array() && left.kind() == right.kind()) {
    std::vector<Value> items = left.items();
    items.insert(items.end(), right.items().begin(), right.items().end());
    return sandbox.list(std::move(items), left.kind());
  }
  if (!left.is_number() || !right.is_number()) fail_operands("add", left, right);
  return arithmetic(Operator::add, left, right);
}

Value repeat(Sandbox& sandbox, const Value& sequence, int64_t count) {
  if (!sequence.is_true()) return sequence;
  // Any count past 32 bits is past the limits, and a product with a smaller one cannot overflow.
  const auto times = static_cast<size_t>(std::clamp<int64_t>(count, 0, UINT32_MAX));
  if (sequence.is_string()) {
    sandbox.check_string(times * sequence.text().size());
    TextBuilder out(sandbox);
    for (size_t index = 0; index < times; ++index) out.add(sequence.marked());
    return out.finish();
  }
  sandbox.check_items(times * sequence.items().size());
  std::vector<Value> items;
  for (size_t index = 0; index < times; ++index) {
    items.insert(items.end(), sequence.items().begin(), sequence.items().end());
  }
  return sandbox.list(std::move(items), sequence.kind());
}

Value multiply(Sandbox& sandbox, const Value& left, const Value& right) {
  if (left.is_string() || left.is_array()) return repeat(sandbox, left, right.to_integer());
  if (right.is_string() || right.is_array()) return repeat(sandbox, right, left.to_integer());
  return arithmetic(Operator::multiply, left, right);
}

std::partial_ordering compare(Sandbox& sandbox, const Value& left, const Value& right) {
  const Sandbox::Level level(sandbox);
  if (left.is_integral() && right.is_integral()) return left.to_integer() <=> right.to_integer();
  if (left.is_number() && right.is_number()) return left.to_double() <=> right.to_double();
  if (left.is_string() && right.is_string()) {
    sandbox.copy(std::min(left.text().size(), right.text().size()));
    return left.text() <=> right.text();
  }
  if (!left.is_array() || left.kind() != right.kind()) fail_operands("order", left, right);
  const auto [first, second] = std::ranges::mismatch(
      left.items(), right.items(), [&](const Value& one, const Value& other) { return equal(sandbox, one, other); });
  if (first == left.items().end() || second == right.items().end()) return left.items().size() <=> right.items().size();
  return compare(sandbox, *first, *second);
}

bool contains(Sandbox& sandbox, const Value& container, const Value& item) {
  if (container.is_string()) return !find_all(sandbox, container.text(), item.text(), {.most = 1}).empty();
  if (container.is(Kind::dict)) return sandbox.find(container, item) != nullptr;
  const Value members = elements(sandbox, container);
  return std::ranges::any_of(members.items(), [&](const Value& member) { return equal(sandbox, member, item); });
}

bool holds(Sandbox& sandbox, Operator operation, const Value& left, const Value& right) {
  switch (operation) {
    case Operator::equal:
      return equal(sandbox, left, right);
    case Operator::not_equal:
      return !equal(sandbox, left, right);
    case Operator::less:
      return std::is_lt(compare(sandbox, left, right));
    case Operator::less_or_equal:
      return std::is_lteq(compare(sandbox, left, right));
    case Operator::greater:
      return std::is_gt(compare(sandbox, left, right));
    case Operator::greater_or_equal:
      return std::is_gteq(compare(sandbox, left, right));
    default:
      return contains(sandbox, right, left) == (operation == Operator::in);
  }
}

}  // namespace

Value apply(Sandbox& sandbox, Operator operation, const Value& left, const Value& right) {
  if (operation >= Operator::equal) return Value::boolean(holds(sandbox, operation, left, right));
  if (operation == Operator::add) return add(sandbox, left, right);
  if (operation == Operator::concatenate) return concatenate(sandbox, left, right);
  if (operation == Operator::multiply) return multiply(sandbox, left, right);
  if (operation == Operator::modulo && left.is_string()) return format_percent(sandbox, left, right);
  return arithmetic(operation, left, right);
}

Value negate(const Value& number) {
  if (!number.is_integral()) return Value::floating(-number.to_double());
  return Value::integer(integer_arithmetic(Operator::subtract, 0, number.to_integer()));
}

bool equal(Sandbox& sandbox, const Value& left, const Value& right) {
  if ((left.is_number() && right.is_number()) || (left.is_string() && right.is_string())) {
    return std::is_eq(compare(sandbox, left, right));
  }
  const Sandbox::Level level(sandbox);
  if (left.kind() != right.kind()) return false;
  if (!left.is_given() || left.is_same(right)) return true;
  if (left.is_array() || left.is(Kind::view)) {
    return std::ranges::equal(left.items(), right.items(),
                              [&](const Value& one, const Value& other) { return equal(sandbox, one, other); });
  }
  if (!left.is(Kind::dict) || left.as<Dict>().entries.size() != right.as<Dict>().entries.size()) return false;
  return std::ranges::all_of(left.as<Dict>().entries, [&](const auto& entry) {
    const Value* other = sandbox.find(right, entry.first);
    return other != nullptr && equal(sandbox, entry.second, *other);
  });
}

bool less(Sandbox& sandbox, const Value& left, const Value& right) { return std::is_lt(compare(sandbox, left, right)); }

Value sort_by(Sandbox& sandbox, const Value& items, const Value& keys, bool descending) {
  const auto precedes = [&](size_t left, size_t right) {
    return less(sandbox, keys.items()[descending ? right : left], keys.items()[descending ? left : right]);
  };
  // Unlike an array sort, a tree stays in bounds when a NaN makes the order inconsistent.
  std::multiset<size_t, decltype(precedes)> order(precedes);
  for (size_t index = 0; index < items.items().size(); ++index) order.insert(index);
  Value sorted = sandbox.list();
  for (const size_t index : order) sandbox.push(sorted, items.items()[index]);
  return sorted;
}

}  // namespace puna::jinja
