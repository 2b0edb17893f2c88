#include "server/web_page.h"

namespace puna::server {

std::optional<Response> find_page_file(const PageOptions& /*options*/, const Request& /*request*/,
                                       std::string_view /*path*/) {
  return std::nullopt;
}

}  // namespace puna::server
