#include "server/json.h"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace puna::server {
namespace {

template <typename Number>
std::string spell(Number value) {
  if (!std::isfinite(value)) return "null";
  std::string text = fmt::format("{}", value);
  // Typed clients tell 1 from 1.0.
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

/// Takes off the closing bracket, and returns it.
char reopen(std::string& text) {
  const char bracket = text.back();
  text.pop_back();
  if (text.size() > 1) text += ',';
  return bracket;
}

}  // namespace

Json::Json(float value) : text_(spell(value)) {}
Json::Json(double value) : text_(spell(value)) {}
Json::Json(std::string_view text)
    : text_(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

Json Json::verbatim(std::string text) {
  Json result;
  result.text_ = std::move(text);
  return result;
}

Json Json::object(Members members) { return std::move(verbatim("{}").add(members)); }

Json Json::array(std::initializer_list<Json> items) {
  Json result = verbatim("[]");
  for (const Json& item : items) result.push(item);
  return result;
}

Json& Json::add(std::string_view key, const Json& value) {
  const char bracket = reopen(text_);
  text_.append(Json(key).text_).append(":").append(value.text_) += bracket;
  return *this;
}

Json& Json::add(Members members) {
  for (const auto& [key, value] : members) add(key, value);
  return *this;
}

Json& Json::push(const Json& item) {
  const char bracket = reopen(text_);
  text_.append(item.text_) += bracket;
  return *this;
}

}  // namespace puna::server
