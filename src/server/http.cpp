#include "server/http.h"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "base/strings.h"

namespace puna::server {
namespace {

std::string decode_percents(std::string_view text) {
  std::string decoded;
  for (size_t index = 0; index < text.size(); ++index) {
    uint8_t byte = 0;
    const char* digits = text.data() + index + 1;
    const bool is_escape = text[index] == '%' && index + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[index];
    if (is_escape) index += 2;
  }
  return decoded;
}

}  // namespace

std::optional<std::string_view> Request::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found == headers.end() ? std::nullopt : std::optional<std::string_view>(found->second);
}

std::string Request::path() const { return decode_percents(std::string_view(target).substr(0, target.find('?'))); }

std::optional<std::string> Request::parameter(std::string_view name) const {
  const size_t mark = target.find('?');
  if (mark == std::string::npos) return std::nullopt;
  for (const std::string_view pair : split(std::string_view(target).substr(mark + 1), '&')) {
    if (pair.substr(0, pair.find('=')) != name) continue;
    std::string value(pair.substr(std::min(name.size() + 1, pair.size())));
    std::ranges::replace(value, '+', ' ');
    return decode_percents(value);
  }
  return std::nullopt;
}

std::string event(const Json& data, std::string_view name) {
  return name.empty() ? fmt::format("data: {}\n\n", data.text())
                      : fmt::format("event: {}\ndata: {}\n\n", name, data.text());
}

}  // namespace puna::server
