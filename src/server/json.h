#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace puna::server {

/// JSON that is only ever written, so it is kept as its text.
class Json {
 public:
  Json(std::nullptr_t = nullptr) : text_("null") {}
  Json(bool value) : text_(value ? "true" : "false") {}
  template <std::integral Integer>
  Json(Integer value) : text_(std::to_string(value)) {}
  /// What is not finite becomes null.
  Json(float value);
  Json(double value);
  /// What is not UTF-8 becomes U+FFFD.
  Json(std::string_view text);
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  template <typename Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}

  using Members = std::initializer_list<std::pair<std::string_view, Json>>;
  static Json object(Members members = {});
  static Json array(std::initializer_list<Json> items = {});
  template <typename Range>
  static Json array_of(const Range& items) {
    Json result = array();
    for (const auto& item : items) result.push(item);
    return result;
  }
  /// Text that is known to be JSON.
  static Json verbatim(std::string text);

  /// For an object.
  Json& add(std::string_view key, const Json& value);
  Json& add(Members members);
  /// For an array.
  Json& push(const Json& item);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace puna::server
