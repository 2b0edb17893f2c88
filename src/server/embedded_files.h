#pragma once

#include <span>
#include <string_view>

namespace puna::server {

struct EmbeddedFile {
  std::string_view name;
  std::string_view bytes;
};

/// The files of the web page. cmake/web_page.cmake writes the definition.
std::span<const EmbeddedFile> embedded_files();

}  // namespace puna::server
