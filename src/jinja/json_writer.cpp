#include <cmath>

#include "base/error.h"
#include "jinja/access.h"
#include "jinja/json.h"
#include "jinja/operators.h"
#include "jinja/print.h"

namespace puna::jinja {
namespace {

std::optional<std::string> escape_character(int32_t code, bool ascii_only) {
  if (code >= ' ' && code != '"' && code != '\\' && (code < 0x7F || !ascii_only)) return std::nullopt;
  const size_t named = std::u32string_view(U"\"\\\n\r\t\b\f").find(static_cast<char32_t>(code));
  if (named != std::string::npos) return std::string{'\\', std::string_view("\"\\nrtbf")[named]};
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
}

std::string scalar_text(const Value& value) {
  if (value.is(Kind::none)) return "null";
  if (value.is(Kind::boolean)) return value.is_true() ? "true" : "false";
  if (!value.is_number()) value.fail_expecting("a value that JSON can hold");
  if (!value.is(Kind::floating) || std::isfinite(value.to_double())) return number_text(value);
  if (std::isnan(value.to_double())) return "NaN";
  return value.to_double() > 0 ? "Infinity" : "-Infinity";
}

class JsonWriter {
 public:
  JsonWriter(TextBuilder& out, const JsonStyle& style) : out_(out), style_(style) {}

  void write(const Value& value, int depth) {
    const Sandbox::Level level(out_.sandbox());
    if (value.is_string()) {
      write_string(value);
    } else if (value.is_array() || value.is(Kind::dict)) {
      write_container(value, depth);
    } else {
      out_.add(scalar_text(value));
    }
  }

 private:
  void write_string(const Value& string) {
    out_.add("\"");
    out_.add_rewritten(string.marked(), [this](int32_t code) { return escape_character(code, style_.ascii_only); });
    out_.add("\"");
  }

  void write_container(const Value& value, int depth) {
    Sandbox& sandbox = out_.sandbox();
    const bool is_dict = value.is(Kind::dict);
    Value members = elements(sandbox, value);
    if (is_dict && style_.sort_keys) members = sort_by(sandbox, members, members, false);
    out_.add(is_dict ? "{" : "[");
    std::string_view separator;
    for (const Value& member : members.items()) {
      out_.add(std::exchange(separator, style_.item_separator));
      start_line(depth + 1);
      if (is_dict) {
        write_string(member.is_string() ? member : sandbox.string(scalar_text(member)));
        out_.add(style_.key_separator);
      }
      write(is_dict ? *sandbox.find(value, member) : member, depth + 1);
    }
    if (!members.items().empty()) start_line(depth);
    out_.add(is_dict ? "}" : "]");
  }

  void start_line(int depth) {
    if (!style_.indent) return;
    out_.add("\n");
    out_.add_repeated(*style_.indent, depth);
  }

  TextBuilder& out_;
  const JsonStyle& style_;
};

}  // namespace

Value write_json(Sandbox& sandbox, const Value& value, const JsonStyle& style) {
  TextBuilder out(sandbox);
  JsonWriter(out, style).write(value, 0);
  return out.finish();
}

}  // namespace puna::jinja
