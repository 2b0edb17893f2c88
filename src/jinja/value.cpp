#include "jinja/value.h"

#include <array>
#include <bit>
#include <cstdlib>

#include "base/error.h"

namespace puna::jinja {

Value Value::boolean(bool value) {
  Value result(Kind::boolean, nullptr);
  result.bits_ = value ? 1 : 0;
  return result;
}

Value Value::integer(int64_t value) {
  Value result(Kind::integer, nullptr);
  result.bits_ = value;
  return result;
}

Value Value::floating(double value) {
  Value result(Kind::floating, nullptr);
  result.bits_ = std::bit_cast<int64_t>(value);
  return result;
}

Value Value::constant(std::string_view text) {
  auto string = std::make_shared<String>();
  string->marked.text = text;
  return {Kind::string, std::move(string)};
}

bool Value::is_true() const {
  if (is_number()) return to_double() != 0;
  if (is_string()) return !text().empty();
  if (is_array() || is(Kind::view)) return !items().empty();
  if (is(Kind::dict)) return !as<Dict>().entries.empty();
  return is_given();
}

int64_t Value::to_integer() const {
  if (!is_integral()) fail_expecting("an integer");
  return bits_;
}

double Value::to_double() const {
  if (is(Kind::floating)) return std::bit_cast<double>(bits_);
  if (is(Kind::large_integer)) return std::strtod(as<String>().marked.text.c_str(), nullptr);
  if (!is_integral()) fail_expecting("a number");
  return static_cast<double>(bits_);
}

const MarkedText& Value::marked() const {
  if (!is_string()) fail_expecting("a string");
  return as<String>().marked;
}

void Value::fail_expecting(std::string_view expected) const {
  require_defined();
  fail("expected {}, found {}", expected, type_name());
}

void Value::require_defined() const {
  if (!is_defined()) fail("{} is undefined", object_ ? quote(as<String>().marked.text) : "a value");
}

const std::vector<Value>& Value::items() const { return as<List>().items; }

bool Value::is_same(const Value& other) const {
  return kind_ == other.kind_ && bits_ == other.bits_ && object_ == other.object_;
}

std::string_view Value::type_name() const {
  constexpr std::array names = {"undefined",        "none",        "a boolean", "an integer",  "a very large integer",
                                "a float",          "a string",    "a string",  "a list",      "a tuple",
                                "a view of a dict", "a generator", "a dict",    "a namespace", "a loop",
                                "a macro",          "a function"};
  static_assert(names.size() == static_cast<size_t>(Kind::builtin) + 1);
  return names.at(static_cast<size_t>(kind_));
}

}  // namespace puna::jinja
