#include <array>
#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "jinja/access.h"
#include "jinja/builtins.h"
#include "jinja/format.h"
#include "jinja/json.h"
#include "jinja/operators.h"
#include "jinja/print.h"

namespace puna::jinja {
namespace {

Value string(const Call& call) { return to_string(call.sandbox, call.self); }

template <Case wanted>
Value case_filter(const Call& call) {
  return change_case(call.sandbox, string(call), wanted);
}

Value or_default(const Call& call) {
  if (call.flag(1, "boolean") ? call.self.is_true() : call.self.is_defined()) return call.self;
  return call.argument(0, "default_value", call.sandbox.string(""));
}

Value trim(const Call& call) { return strip(call.sandbox, string(call), call.argument(0, "chars"), Ends::both); }

Value escape_filter(const Call& call) { return escape(call.sandbox, call.self); }

Value replace_filter(const Call& call) {
  return replace(call.sandbox, string(call), to_string(call.sandbox, call.required(0, "old")),
                 to_string(call.sandbox, call.required(1, "new")), call.integer(2, "count", -1));
}

Value format(const Call& call) {
  return format_percent(call.sandbox, string(call),
                        call.named.empty() ? call.sandbox.list(call.positional, Kind::tuple) : call.named_dict());
}

/// An indentation is given as a string or as a number of spaces.
Value indentation(Sandbox& sandbox, const Value& width) {
  return width.is_string() ? width : apply(sandbox, Operator::multiply, sandbox.string(" "), width);
}

Value indent(const Call& call) {
  Sandbox& sandbox = call.sandbox;
  const Value prefix = indentation(sandbox, call.argument(0, "width", Value::integer(4)));
  // The added line break keeps a final empty line.
  const Value lines = split_lines(sandbox, apply(sandbox, Operator::add, call.self, sandbox.string("\n")), false);
  TextBuilder out(sandbox);
  for (const Value& line : lines.items()) {
    const bool is_first = &line == lines.items().data();
    if (!is_first) out.add("\n");
    if (is_first ? call.flag(1, "first") : line.is_true() || call.flag(2, "blank")) out.add(prefix.marked());
    out.add(line.marked());
  }
  return out.finish();
}

Value truncate_text(const Call& call) {
  Sandbox& sandbox = call.sandbox;
  const int64_t most = call.integer(0, "length", 255);
  const Value ending = call.argument(2, "end", sandbox.string("..."));
  const auto ending_size = static_cast<int64_t>(length(sandbox, ending));
  if (most < ending_size) fail("expected a length of at least {}, found {}", ending_size, most);
  if (static_cast<int64_t>(length(sandbox, call.self)) - most <= call.integer(3, "leeway", 5)) return call.self;
  Value kept = slice(sandbox, call.self, Value::none(), Value::integer(most - ending_size), Value::none());
  if (const size_t space = kept.text().rfind(' '); !call.flag(1, "killwords") && space != std::string::npos) {
    kept = substring(sandbox, kept, {0, space});
  }
  return apply(sandbox, Operator::add, kept, ending);
}

Value to_json(const Call& call) {
  JsonStyle style{.ascii_only = call.flag(0, "ensure_ascii"), .sort_keys = call.flag(3, "sort_keys")};
  if (const Value width = call.argument(1, "indent"); width.is_given()) {
    style.indent = indentation(call.sandbox, width).text();
    style.item_separator = ",";
  }
  if (const Value separators = call.argument(2, "separators"); separators.is_given()) {
    style.item_separator = item(call.sandbox, separators, Value::integer(0)).text();
    style.key_separator = item(call.sandbox, separators, Value::integer(1)).text();
  }
  call.sandbox.copy(style.item_separator.size() + style.key_separator.size() +
                    (style.indent ? style.indent->size() : 0));
  return write_json(call.sandbox, call.self, style);
}

Value from_json(const Call& call) {
  return read_json(call.sandbox, call.self.text(), !call.self.marked().literal.empty());
}

template <typename Number, typename... Base>
std::optional<Number> parse_number(const Call& call, Base... base) {
  if (!call.self.is_string()) return std::nullopt;
  const Value stripped = strip(call.sandbox, call.self, {}, Ends::both);
  std::string_view text = stripped.text();
  call.sandbox.scan(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  return puna::parse_number<Number>(text, base...);
}

std::optional<double> as_double(const Call& call) {
  call.self.require_defined();
  return call.self.is_number() ? call.self.to_double() : parse_number<double>(call);
}

Value to_float(const Call& call) {
  const auto number = as_double(call);
  return number ? Value::floating(*number) : call.argument(0, "default", Value::floating(0));
}

Value to_integer(const Call& call) {
  if (call.self.is_integral()) return Value::integer(call.self.to_integer());
  if (call.self.is(Kind::large_integer)) return call.self;
  const int64_t base = call.integer(1, "base", 10);
  if (base < 2 || base > 36) fail("expected a base from 2 to 36, found {}", base);
  if (const auto exact = parse_number<int64_t>(call, static_cast<int>(base))) return Value::integer(*exact);
  const auto number = as_double(call);
  if (!number || !std::isfinite(*number)) return call.argument(0, "default", Value::integer(0));
  if (std::abs(*number) >= 0x1p63) fail("{} does not fit in a 64-bit integer", *number);
  return Value::integer(static_cast<int64_t>(*number));
}

Value round_number(const Call& call) {
  const int64_t digits = call.integer(0, "precision", 0);
  if (digits < 0 || digits > 20) fail("expected a precision from 0 to 20, found {}", digits);
  const Value method = call.argument(1, "method", call.sandbox.string("common"));
  const double number = call.self.to_double();
  if (method.text() == "common") {
    if (call.self.is_integral()) return call.self;
    // Python rounds the exact decimal expansion, as printing does.
    return Value::floating(parse_double(fmt::format("{:.{}f}", number, digits)).value_or(number));
  }
  const double scale = std::pow(10.0, static_cast<double>(digits));
  return Value::floating((method.text() == "ceil" ? std::ceil(number * scale) : std::floor(number * scale)) / scale);
}

constexpr auto table = std::to_array<NamedFunction>({
    {"abs", [](const Call& call) { return std::signbit(call.self.to_double()) ? negate(call.self) : call.self; }},
    {"capitalize", case_filter<Case::capitalized>},
    {"d", or_default},
    {"default", or_default},
    {"e", escape_filter},
    {"escape", escape_filter},
    {"float", to_float},
    {"format", format},
    {"from_json", from_json},
    {"indent", indent},
    {"int", to_integer},
    {"lower", case_filter<Case::lower>},
    {"replace", replace_filter},
    {"round", round_number},
    {"safe", [](const Call& call) { return string(call).as_kind(Kind::markup); }},
    {"string", string},
    {"title", case_filter<Case::jinja_title>},
    {"tojson", to_json},
    {"trim", trim},
    {"truncate", truncate_text},
    {"upper", case_filter<Case::upper>},
});

}  // namespace

FunctionTable value_filters() { return table; }

}  // namespace puna::jinja
