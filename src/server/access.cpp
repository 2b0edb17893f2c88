#include "server/access.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "base/strings.h"

namespace puna::server {
namespace {

/// "localhost:8080" of "http://localhost:8080".
std::string_view authority_of(std::string_view origin) {
  const size_t mark = origin.find("://");
  return mark == std::string_view::npos ? "" : origin.substr(mark + 3);
}

std::string_view host_of(std::string_view authority) {
  return authority.substr(0, authority.starts_with('[') ? authority.find(']') + 1 : authority.find(':'));
}

bool is_address(std::string_view host) {
  return host.starts_with('[') || (!host.empty() && host.find_first_not_of("0123456789.") == std::string_view::npos);
}

}  // namespace

bool has_key(const AccessOptions& access, const Request& request) {
  std::string_view bearer = request.header("authorization").value_or("");
  if (lower_case(bearer).starts_with("bearer ")) bearer = trim(bearer.substr(7));
  return access.keys.empty() || std::ranges::any_of(access.keys, [&](const std::string& key) {
           const auto matches = [&](std::string_view given) {
             return given.size() == key.size() && CRYPTO_memcmp(given.data(), key.data(), key.size()) == 0;
           };
           return matches(bearer) || matches(request.header("x-api-key").value_or(""));
         });
}

bool allows_origin(const AccessOptions& access, const Request& request) {
  if (!request.header("origin") || (access.origins.empty() && !access.keys.empty())) return true;
  const std::string origin = lower_case(*request.header("origin"));
  const std::string_view host = host_of(authority_of(origin));
  // Any other name could be one that a stranger's page has pointed at this machine.
  const bool is_own = authority_of(origin) == lower_case(request.header("host").value_or("")) &&
                      (host == "localhost" || is_address(host) || !access.keys.empty());
  return is_own || std::ranges::any_of(access.origins, [&](const std::string& entry) {
           const std::string allowed = lower_case(entry);
           if (allowed == "localhost") return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
           return allowed == "*" || allowed == origin || allowed == origin + "/";
         });
}

}  // namespace puna::server
