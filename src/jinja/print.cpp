#include "jinja/print.h"

#include <cmath>

#include <fmt/core.h>

namespace puna::jinja {
namespace {

void print_quoted(TextBuilder& out, const MarkedText& source) {
  const auto has = [&](char character) { return source.text.find(character) != std::string::npos; };
  const std::string quote = has('\'') && !has('"') ? "\"" : "'";
  out.add(quote);
  out.add_rewritten(source, [&](int32_t code) -> std::optional<std::string> {
    if (code == quote[0] || code == '\\') return "\\" + encode(code);
    if (code == '\n') return "\\n";
    if (code == '\r') return "\\r";
    if (code == '\t') return "\\t";
    if (is_printable(code)) return std::nullopt;
    if (code <= 0xFF) return fmt::format("\\x{:02x}", code);
    return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
  });
  out.add(quote);
}

void print_items(TextBuilder& out, const Value& value) {
  const bool is_tuple = value.is(Kind::tuple);
  out.add(is_tuple ? "(" : "[");
  std::string_view separator;
  for (const Value& item : value.items()) {
    out.add(std::exchange(separator, ", "));
    print_representation(out, item);
  }
  if (is_tuple && value.items().size() == 1) out.add(",");
  out.add(is_tuple ? ")" : "]");
}

void print_entries(TextBuilder& out, const Value& value) {
  if (value.is(Kind::name_space)) out.add("<Namespace ");
  out.add("{");
  std::string_view separator;
  for (const auto& [key, item] : value.as<Dict>().entries) {
    out.add(std::exchange(separator, ", "));
    print_representation(out, key);
    out.add(": ");
    print_representation(out, item);
  }
  out.add(value.is(Kind::name_space) ? "}>" : "}");
}

}  // namespace

std::string number_text(const Value& number) {
  if (number.is(Kind::large_integer)) return number.as<String>().marked.text;
  if (number.is_integral()) return std::to_string(number.to_integer());
  if (std::isnan(number.to_double())) return "nan";
  // fmt turns to an exponent where Python does, but leaves out the ".0".
  const std::string text = fmt::format("{}", number.to_double());
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

void print_representation(TextBuilder& out, const Value& value) {
  const Sandbox::Level level(out.sandbox());
  if (value.is_string()) {
    print_quoted(out, value.marked());
  } else if (value.is(Kind::boolean)) {
    out.add(value.is_true() ? "True" : "False");
  } else if (value.is_number()) {
    out.add(number_text(value));
  } else if (value.has_items()) {
    print_items(out, value);
  } else if (value.is(Kind::dict) || value.is(Kind::name_space)) {
    print_entries(out, value);
  } else if (value.is_given()) {
    out.add(fmt::format("<{}>", value.type_name()));
  } else {
    out.add(value.is_defined() ? "None" : "Undefined");
  }
}

void print(TextBuilder& out, const Value& value) {
  if (value.is_string()) {
    out.add(value.marked());
  } else if (value.is_defined()) {
    print_representation(out, value);
  }
}

Value to_string(Sandbox& sandbox, const Value& value) {
  if (value.is_string()) return value;
  TextBuilder out(sandbox);
  print(out, value);
  return out.finish();
}

Value escape(Sandbox& sandbox, const Value& value) {
  if (value.is(Kind::markup)) return value;
  TextBuilder out(sandbox);
  out.add_rewritten(to_string(sandbox, value).marked(), [](int32_t code) -> std::optional<std::string> {
    if (code == '&') return "&amp;";
    if (code == '<') return "&lt;";
    if (code == '>') return "&gt;";
    if (code == '"' || code == '\'') return fmt::format("&#{};", code);
    return std::nullopt;
  });
  return out.finish().as_kind(Kind::markup);
}

}  // namespace puna::jinja
