#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace puna::grammar {

enum class JsonType : uint8_t { null, false_value, true_value, number, string, array, object };

struct JsonValue {
  JsonType type = JsonType::null;
  std::string text;               // of a string; of a number, its shortest decimal with no exponent
  std::vector<JsonValue> items;   // of an array, or the values of an object
  std::vector<std::string> keys;  // in their order

  bool is(JsonType wanted) const { return type == wanted; }
  /// Null when it is no object or lacks the key.
  const JsonValue* find(std::string_view key) const;
};

/// Fails on text that is not JSON.
JsonValue parse_json(std::string_view text);
bool is_json(std::string_view text);
/// Valid UTF-8, as the inside of a JSON string.
std::string escape_json(std::string_view text);

}  // namespace puna::grammar
