#include "formats/json_settings.h"

#include <algorithm>
#include <limits>

#include <simdjson.h>

#include "base/error.h"
#include "base/files.h"

namespace puna {
namespace {

using simdjson::dom::element;

constexpr size_t largest_file = size_t{256} << 20;
constexpr size_t deepest_nesting = 64;
constexpr size_t longest_key = 512;
constexpr size_t most_settings = size_t{1} << 20;

size_t string_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

bool is_oversized_integer(std::string_view word) {
  const bool is_negative = word.starts_with('-');
  const std::string_view digits = word.substr(is_negative ? 1 : 0);
  const std::string_view largest = is_negative ? "9223372036854775808" : "18446744073709551615";
  return digits.find_first_not_of("0123456789") == std::string_view::npos &&
         (digits.size() > largest.size() || (digits.size() == largest.size() && digits > largest));
}

/// Respells what Python writes and simdjson refuses: Infinity, NaN, and integers past 64 bits, such as the
/// 10^30 that stands for "no limit" in tokenizer_config.json.
std::string to_strict_json(std::string_view text) {
  std::string strict;
  strict.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  while (!text.empty()) {
    const size_t length = text[0] == '"' ? string_length(text) : text.find_first_of("\"{}[],: \t\r\n");
    const std::string_view word = text.substr(0, std::max<size_t>(length, 1));
    if (word == "Infinity" || word == "-Infinity" || word == "NaN") {
      strict += fmt::format(R"({{"__float__":"{}"}})", word);
    } else {
      strict += word;
      if (is_oversized_integer(word)) strict += ".0";
    }
    text.remove_prefix(word.size());
  }
  return strict;
}

template <typename T>
std::optional<T> as_scalar(element value) {
  std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T> scalar{};
  if (value.get(scalar) == simdjson::SUCCESS) return T(scalar);
  if constexpr (std::is_same_v<T, double>) {
    std::string_view name;
    if (value["__float__"].get(name) != simdjson::SUCCESS) return std::nullopt;
    if (name == "Infinity") return std::numeric_limits<double>::infinity();
    if (name == "-Infinity") return -std::numeric_limits<double>::infinity();
    if (name == "NaN") return std::numeric_limits<double>::quiet_NaN();
  }
  return std::nullopt;
}

template <typename T>
std::optional<MetadataValue> as_scalar_or_array(element value) {
  if (!value.is_array()) return as_scalar<T>(value);
  std::vector<T> items;
  for (const element item : simdjson::dom::array(value)) {
    std::optional<T> scalar = as_scalar<T>(item);
    if (!scalar) return std::nullopt;
    items.push_back(std::move(*scalar));
  }
  return items;
}

/// Strings come first because an empty array of them can be read as an array of anything.
std::optional<MetadataValue> as_setting(element value) {
  for (const auto reader : {as_scalar_or_array<std::string>, as_scalar_or_array<bool>, as_scalar_or_array<int64_t>,
                            as_scalar_or_array<uint64_t>, as_scalar_or_array<double>}) {
    if (std::optional<MetadataValue> setting = reader(value)) return setting;
  }
  return std::nullopt;
}

void add_settings(Metadata& settings, const std::string& key, element value, std::string_view source) {
  if (key.size() > longest_key) fail("{}: the key {} is longer than {} bytes", source, quote(key), longest_key);
  if (std::optional<MetadataValue> setting = as_setting(value)) {
    if (settings.entries().size() == most_settings) fail("{} has more than {} settings", source, most_settings);
    settings.set(key, std::move(*setting));
  } else if (value.is_object()) {
    for (const auto [name, member] : simdjson::dom::object(value)) {
      add_settings(settings, fmt::format("{}.{}", key, name), member, source);
    }
  } else if (value.is_array()) {
    size_t index = 0;
    for (const element item : simdjson::dom::array(value)) {
      add_settings(settings, fmt::format("{}.{}", key, index++), item, source);
    }
  }
}

}  // namespace

Metadata parse_json_settings(std::string_view text, std::string_view source) {
  const std::string strict = to_strict_json(text);
  simdjson::dom::parser parser;
  simdjson::dom::object root;
  simdjson::error_code error = parser.allocate(strict.size(), deepest_nesting);
  if (error == simdjson::SUCCESS) error = parser.parse(strict).get(root);
  if (error != simdjson::SUCCESS) {
    fail("{} should hold a JSON object, but the text that starts with {} is not one: {}", source,
         quote(text.substr(0, 24)), simdjson::error_message(error));
  }
  Metadata settings;
  for (const auto [name, member] : root) add_settings(settings, std::string(name), member, source);
  return settings;
}

Metadata read_json_settings(const std::filesystem::path& path) {
  return parse_json_settings(read_text_file(path, largest_file), path.string());
}

}  // namespace puna
