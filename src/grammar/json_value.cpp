#include "grammar/json_value.h"

#include <simdjson.h>

#include <array>
#include <charconv>

#include "base/error.h"

namespace puna::grammar {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

std::string decimal_of(double number) {
  std::array<char, 400> digits{};
  // Adding zero drops the sign of -0.
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number + 0.0, std::chars_format::fixed).ptr};
}

JsonValue copy_of(element source) {
  JsonValue value;
  switch (source.type()) {
    case element_type::BOOL:
      return {bool(source) ? JsonType::true_value : JsonType::false_value};
    case element_type::INT64:
      return {JsonType::number, std::to_string(int64_t(source))};
    case element_type::UINT64:
      return {JsonType::number, std::to_string(uint64_t(source))};
    case element_type::DOUBLE:
      return {JsonType::number, decimal_of(double(source))};
    case element_type::STRING:
      return {JsonType::string, std::string(std::string_view(source))};
    case element_type::ARRAY:
      value.type = JsonType::array;
      for (const element item : simdjson::dom::array(source)) value.items.push_back(copy_of(item));
      break;
    case element_type::OBJECT:
      value.type = JsonType::object;
      for (const auto [key, item] : simdjson::dom::object(source)) {
        value.keys.emplace_back(key);
        value.items.push_back(copy_of(item));
      }
      break;
    default:
      break;
  }
  return value;
}

}  // namespace

const JsonValue* JsonValue::find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? nullptr : &items[static_cast<size_t>(found - keys.begin())];
}

JsonValue parse_json(std::string_view text) {
  simdjson::dom::parser parser;
  element root;
  if (const auto error = parser.parse(simdjson::padded_string(text)).get(root))
    fail("expected JSON: {}", simdjson::error_message(error));
  return copy_of(root);
}

bool is_json(std::string_view text) {
  simdjson::dom::parser parser;
  return parser.parse(simdjson::padded_string(text)).error() == simdjson::SUCCESS;
}

std::string escape_json(std::string_view text) {
  constexpr std::string_view meant = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  std::string escaped;
  for (const char byte : text) {
    if (const size_t index = meant.find(byte); index != std::string_view::npos) {
      escaped += {'\\', letters[index]};
    } else if (static_cast<uint8_t>(byte) < ' ') {
      escaped += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      escaped += byte;
    }
  }
  return escaped;
}

}  // namespace puna::grammar
