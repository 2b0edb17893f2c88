#include "server/field.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/format.h>

#include "base/strings.h"
#include "server/errors.h"

namespace puna::server {
namespace {

namespace dom = simdjson::dom;

constexpr size_t most_depth = 128;

}  // namespace

struct Field::Access {
  static dom::element element(const Field& field) { return std::bit_cast<dom::element>(field.element_); }

  static Field make(std::optional<dom::element> element, std::string name) {
    Field field;
    field.is_present_ = element && !element->is_null();
    if (element) field.element_ = std::bit_cast<decltype(element_)>(*element);
    field.name_ = std::move(name);
    return field;
  }

  static std::string member_name(const Field& field, std::string_view key) {
    return fmt::format("{}{}{:.100}", field.name_, field.name_.empty() ? "" : ".", key);
  }
};

Field::Kind Field::kind() const {
  if (!is_present_) return Kind::missing;
  const dom::element element = Access::element(*this);
  if (element.is_bool()) return Kind::boolean;
  if (element.is_string()) return Kind::text;
  return element.is_array() ? Kind::array : element.is_object() ? Kind::object : Kind::number;
}

Field Field::operator[](std::string_view key) const {
  if (is_present_ && !is(Kind::object)) fail_expecting("an object");
  dom::element member;
  const bool is_found = is_present_ && Access::element(*this)[key].get(member) == simdjson::SUCCESS;
  return Access::make(is_found ? std::optional(member) : std::nullopt, Access::member_name(*this, key));
}

Field Field::any_of(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (Field member = (*this)[key]) return member;
  }
  return (*this)[*keys.begin()];
}

std::vector<Field> Field::items(size_t most) const {
  if (!is_present_) return {};
  if (!is(Kind::array)) fail_expecting("an array");
  const dom::array array(Access::element(*this));
  if (array.size() > most) refuse(fmt::format("expected at most {} items, found {}", most, array.size()));
  std::vector<Field> fields;
  for (const dom::element item : array)
    fields.push_back(Access::make(item, fmt::format("{}[{}]", name_, fields.size())));
  return fields;
}

std::vector<std::pair<std::string_view, Field>> Field::members() const {
  if (!is_present_) return {};
  if (!is(Kind::object)) fail_expecting("an object");
  const dom::object object(Access::element(*this));
  if (object.size() > most_items)
    refuse(fmt::format("expected at most {} members, found {}", most_items, object.size()));
  std::vector<std::pair<std::string_view, Field>> fields;
  for (const auto [key, value] : object) fields.emplace_back(key, Access::make(value, Access::member_name(*this, key)));
  return fields;
}

std::string_view Field::text(std::optional<std::string_view> fallback) const {
  if (!is_present_ && fallback) return *fallback;
  if (!is(Kind::text)) fail_expecting("a string");
  return std::string_view(Access::element(*this));
}

bool Field::boolean(std::optional<bool> fallback) const {
  if (!is_present_ && fallback) return *fallback;
  if (!is(Kind::boolean)) fail_expecting("true or false");
  return static_cast<bool>(Access::element(*this));
}

double Field::number(std::optional<double> fallback) const {
  if (!is_present_ && fallback) return *fallback;
  if (!is(Kind::number)) fail_expecting("a number");
  return static_cast<double>(Access::element(*this));
}

int64_t Field::integer(int64_t least, int64_t most) const {
  std::optional<int64_t> value;
  if (is_present_ && Access::element(*this).is_int64()) {
    value = static_cast<int64_t>(Access::element(*this));
  } else if (is(Kind::number) && std::abs(number()) < 0x1p63 && number() == std::floor(number())) {
    value = static_cast<int64_t>(number());
  }
  if (value && *value >= least && *value <= most) return *value;
  fail_expecting(most == INT64_MAX ? fmt::format("a whole number of at least {}", least)
                                   : fmt::format("a whole number from {} to {}", least, most));
}

std::optional<size_t> Field::count(size_t least, size_t most) const {
  if (!is_present_ || (is(Kind::number) && number() == -1)) return std::nullopt;
  return integer(static_cast<int64_t>(least), static_cast<int64_t>(most));
}

size_t Field::choice(std::initializer_list<std::string_view> choices) const {
  const auto* found = is(Kind::text) ? std::ranges::find(choices, text()) : choices.end();
  if (found == choices.end()) fail_expecting(fmt::format("one of {}", fmt::join(choices, ", ")));
  return static_cast<size_t>(found - choices.begin());
}

std::string Field::dump() const { return is_present_ ? simdjson::minify(Access::element(*this)) : "null"; }

void Field::fail_expecting(std::string_view expected) const {
  const std::string found = !is_present_     ? "nothing"
                            : is(Kind::text) ? quote(text())
                            : is(Kind::array)
                                ? (dom::array(Access::element(*this)).size() == 0 ? "an empty array" : "an array")
                            : is(Kind::object) ? "an object"
                                               : dump();
  refuse(fmt::format("expected {}, found {}", expected, found));
}

void Field::refuse(std::string_view reason) const { throw ApiError(400, fmt::format("{}: {}", name_, reason), name_); }

struct JsonDocument::Parser {
  dom::parser parser;
};

JsonDocument::JsonDocument(std::string_view text, std::string_view source, bool is_array)
    : parser_(std::make_unique<Parser>()) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  if (trim(text).empty()) text = "{}";
  dom::element root;
  simdjson::error_code error = parser_->parser.allocate(text.size(), most_depth);
  if (error == simdjson::SUCCESS) error = parser_->parser.parse(text.data(), text.size()).get(root);
  if (error == simdjson::DEPTH_ERROR) fail("{} is nested {} or more levels deep", source, most_depth);
  if (error != simdjson::SUCCESS) fail("{} is not valid JSON: {}", source, simdjson::error_message(error));
  if (is_array ? !root.is_array() : !root.is_object())
    fail("{} should be a JSON {}", source, is_array ? "array" : "object");
  root_ = Field::Access::make(root, "");
}

JsonDocument::~JsonDocument() = default;

}  // namespace puna::server
