#pragma once

#include <optional>

#include "jinja/sandbox.h"

namespace puna::jinja {

/// The arguments of Python's json.dumps.
struct JsonStyle {
  bool ascii_only = false;
  std::optional<std::string> indent;
  std::string item_separator = ", ";
  std::string key_separator = ": ";
  bool sort_keys = false;
};

Value write_json(Sandbox& sandbox, const Value& value, const JsonStyle& style);

/// Keeps the order of keys. With `is_literal`, every string and key is marked literal.
Value read_json(Sandbox& sandbox, std::string_view text, bool is_literal);

}  // namespace puna::jinja
