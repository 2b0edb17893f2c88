#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "server/http.h"

namespace puna::server {

struct PageOptions {
  bool is_served = true;
  std::filesystem::path folder;  // of files to serve instead of the page
  std::string settings;          // a JSON object of the page's first settings, or empty
};

/// A file of the page, by its path from "/" on. It needs no key, is called on the transport's thread, and does not
/// throw.
std::optional<Response> find_page_file(const PageOptions& options, const Request& request, std::string_view path);

}  // namespace puna::server
