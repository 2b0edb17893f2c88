#include "hub/url.h"

#include <memory>
#include <new>

#include <curl/curl.h>
#include <fmt/format.h>

#include "base/strings.h"

namespace puna::hub {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

}  // namespace

bool is_url(std::string_view text) {
  const std::string start = lower_case(text.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

std::string public_part(std::string_view url) {
  std::string text(url.substr(0, url.find_first_of("?#")));
  const size_t host = text.find("//") + 2;
  const size_t at = text.rfind('@', text.find('/', host));
  if (at != std::string::npos) text.erase(host, at + 1 - host);
  return text;
}

std::string tidy_url(std::string_view url) {
  return fmt::format("{}", fmt::join(split(url.substr(0, url.find('#')), ' '), "%20"));
}

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (const std::string_view part : split(path, '/')) {
    const CurlText text(curl_easy_escape(nullptr, std::string(part).c_str(), 0), curl_free);
    if (!text) throw std::bad_alloc();
    escaped.append("/").append(text.get());
  }
  return escaped.substr(1);
}

std::string unescape(std::string_view text) {
  int size = 0;
  const CurlText plain(curl_easy_unescape(nullptr, std::string(text).c_str(), 0, &size), curl_free);
  if (!plain) throw std::bad_alloc();
  return {plain.get(), static_cast<size_t>(size)};
}

}  // namespace puna::hub
