#pragma once

#include <string_view>
#include <vector>

#include "server/http.h"

namespace puna::server {

/// Views of the request's body.
struct FormPart {
  std::string_view name;
  std::string_view file_name;
  std::string_view content;
};

/// The parts of a multipart/form-data body, in order. Fails with an ApiError on any other.
std::vector<FormPart> read_form(const Request& request);

}  // namespace puna::server
