#include "jinja/format.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "jinja/access.h"
#include "jinja/print.h"

namespace puna::jinja {
namespace {

/// How to print one field; both notations come down to this.
struct Field {
  std::string_view fill = " ";
  char alignment = 0;
  std::string_view sign;
  bool zeros = false;
  int64_t width = 0;
  std::optional<int64_t> precision;
  char type = 0;
};

/// Removes the first character of `rest` and returns it, if it is one of `choices`.
char take(std::string_view& rest, std::string_view choices) {
  if (rest.empty() || choices.find(rest.front()) == std::string::npos) return 0;
  const char taken = rest.front();
  rest.remove_prefix(1);
  return taken;
}

int64_t take_number(std::string_view& rest) {
  int64_t number = 0;
  size_t digits = 0;
  while (const char digit = take(rest, "0123456789")) {
    if (++digits > max_format_digits) fail("a number in a format has more than {} digits", max_format_digits);
    number = number * 10 + (digit - '0');
  }
  return number;
}

void take_sizes_and_type(std::string_view& rest, Field& field) {
  field.width = take_number(rest);
  if (take(rest, ".") != 0) field.precision = take_number(rest);
  field.type = take(rest, "srdixXobfFeEgG");
}

std::string format_number(const Value& value, const Field& field) {
  char type = field.type == 'i' ? 'd' : field.type;
  if (type == 0) type = value.is_integral() ? 'd' : 'g';
  const bool is_integer = std::string_view("dxXob").find(type) != std::string::npos;
  const std::string zeros = field.zeros && field.width > 0 ? fmt::format("0{}", field.width) : "";
  const std::string start = fmt::format("{{:{}{}", field.sign, zeros);
  if (is_integer && value.is_integral()) return fmt::format(fmt::runtime(start + type + "}"), value.to_integer());
  if (is_integer) {
    return fmt::format(fmt::runtime(start + ".0f}"), std::trunc(value.to_double()));
  }
  return fmt::format(fmt::runtime(fmt::format("{}.{}{}}}", start, field.precision.value_or(6), type)),
                     value.to_double());
}

Value format_field(Sandbox& sandbox, const Value& value, const Field& field) {
  const bool is_plain =
      field.type == 0 && !(value.is_number() && (field.precision || field.zeros || !field.sign.empty()));
  TextBuilder out(sandbox);
  if (field.type == 'r') {
    print_representation(out, value);
  } else if (field.type == 's' || is_plain) {
    const Value stop = field.precision ? Value::integer(*field.precision) : Value::none();
    print(out, slice(sandbox, to_string(sandbox, value), Value::none(), stop, Value::none()));
  } else {
    sandbox.step(static_cast<uint64_t>(field.precision.value_or(0)));
    out.add(format_number(value, field));
  }
  const char usual = value.is_number() ? '>' : '<';
  return pad(sandbox, out.finish(), field.width, field.alignment != 0 ? field.alignment : usual, field.fill);
}

Field take_percent_field(std::string_view& rest) {
  Field field{.alignment = '>'};
  while (const char flag = take(rest, "-+ 0")) {
    if (flag == '-') field.alignment = '<';
    if (flag == '0') field.zeros = true;
    if (flag == '+' || flag == ' ') field.sign = flag == '+' ? "+" : " ";
  }
  take_sizes_and_type(rest, field);
  if (field.type == 0) fail("expected a conversion such as %s or %d, found {}", quote(rest));
  return field;
}

Field parse_brace_field(std::string_view rest) {
  Field field;
  const bool is_representation = rest.starts_with("!r");
  if (is_representation || rest.starts_with("!s")) rest.remove_prefix(2);
  if (take(rest, ":") != 0) {
    if (rest.size() > 1 && std::string_view("<>^").find(rest[1]) != std::string::npos) {
      field.fill = rest.substr(0, 1);
      rest.remove_prefix(1);
    }
    field.alignment = take(rest, "<>^");
    if (const char sign = take(rest, "+ ")) field.sign = sign == '+' ? "+" : " ";
    field.zeros = take(rest, "0") != 0;
    take_sizes_and_type(rest, field);
  }
  if (!rest.empty()) fail("the format {} is not supported", quote(rest));
  if (is_representation) field.type = 'r';
  return field;
}

/// Takes the text before `closer` and the closer itself.
std::string_view take_until(std::string_view& rest, char closer) {
  const size_t end = rest.find(closer);
  if (end == std::string::npos) fail("expected {} in the format {}", closer, quote(rest));
  return std::exchange(rest, rest.substr(end + 1)).substr(0, end);
}

/// Copies `pattern`, and has `write_field` consume what follows each of `openers` that is not doubled.
Value expand(Sandbox& sandbox, const Value& pattern, std::string_view openers,
             const std::function<Value(std::string_view& rest)>& write_field) {
  const std::string_view text = pattern.text();
  sandbox.scan(text);
  TextBuilder out(sandbox);
  for (size_t position = 0; position < text.size();) {
    const size_t opener = std::min(text.find_first_of(openers, position), text.size());
    const bool is_doubled = opener + 1 < text.size() && text[opener + 1] == text[opener];
    out.add(pattern.marked(), {position, is_doubled ? opener + 1 : opener});
    if (opener == text.size()) break;
    std::string_view rest = text.substr(opener + (is_doubled ? 2 : 1));
    if (!is_doubled) out.add(write_field(rest).marked());
    position = text.size() - rest.size();
  }
  return out.finish();
}

Value argument_at(const std::vector<Value>& arguments, size_t index) {
  if (index >= arguments.size()) fail("the format needs more than {} arguments", arguments.size());
  return arguments[index];
}

Value argument_named(Sandbox& sandbox, const Value& dict, std::string_view name) {
  const Value* found = dict.is(Kind::dict) ? sandbox.find(dict, sandbox.string(name)) : nullptr;
  if (found == nullptr) fail("the format needs an argument called {}", quote(name));
  return *found;
}

}  // namespace

Value format_percent(Sandbox& sandbox, const Value& pattern, const Value& arguments) {
  const Value list = arguments.is(Kind::tuple) ? arguments : sandbox.list({arguments});
  size_t next = 0;
  return expand(sandbox, pattern, "%", [&](std::string_view& rest) {
    const Value value = take(rest, "(") != 0 ? argument_named(sandbox, arguments, take_until(rest, ')'))
                                             : argument_at(list.items(), next++);
    return format_field(sandbox, value, take_percent_field(rest));
  });
}

Value format_braces(const Call& call) {
  const Value named = call.named_dict();
  size_t next = 0;
  return expand(call.sandbox, call.self, "{}", [&](std::string_view& rest) {
    const std::string_view inside = take_until(rest, '}');
    std::string_view name = inside.substr(0, inside.find_first_of("!:"));
    const Field field = parse_brace_field(inside.substr(name.size()));
    if (name.find_first_not_of("0123456789") != std::string::npos) {
      return format_field(call.sandbox, argument_named(call.sandbox, named, name), field);
    }
    const size_t index = name.empty() ? next++ : static_cast<size_t>(take_number(name));
    return format_field(call.sandbox, argument_at(call.positional, index), field);
  });
}

Value pad(Sandbox& sandbox, const Value& string, int64_t width, char alignment, std::string_view fill) {
  const auto size = static_cast<int64_t>(length(sandbox, string));
  if (width <= size) return string;
  const int64_t missing = width - size;
  int64_t before = alignment == '>' ? missing : 0;
  if (alignment == '^') before = missing / 2;
  TextBuilder out(sandbox);
  out.add_repeated(fill, before);
  out.add(string.marked());
  out.add_repeated(fill, missing - before);
  return out.finish();
}

}  // namespace puna::jinja
