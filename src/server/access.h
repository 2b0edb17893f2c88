#pragma once

#include <string>
#include <vector>

#include "server/http.h"

namespace puna::server {

struct AccessOptions {
  std::vector<std::string> keys;     // none for a server that is open to all who can reach it
  std::vector<std::string> origins;  // whole origins, "localhost" or "*"
  std::string prefix;                // of every path, such as "/llm"
  std::string inference_path;        // another name of /inference
};

bool has_key(const AccessOptions& access, const Request& request);

/// Whether the web page that sent a request, if one did, may use the server. Without a list, a key is enough, and
/// without keys only the server's own pages may.
bool allows_origin(const AccessOptions& access, const Request& request);

}  // namespace puna::server
