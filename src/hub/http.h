#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace puna::hub {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  long most_seconds = 0;             // for the whole of it; 0 for no limit
};

/// The last response, after any redirects.
struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  // by lower-case name

  /// Empty when it is missing.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

class HttpError : public Error {
 public:
  HttpError(const std::string& message, long status) : Error(message), status_(status) {}

  /// 0 when the connection failed.
  long status() const { return status_; }
  bool may_pass() const { return status_ == 0 || status_ == 408 || status_ == 429 || status_ >= 500; }

 private:
  long status_;
};

/// Either function may throw.
struct HttpReceiver {
  std::function<bool(const HttpResponse&)> start;  // called once; false declines the body
  std::function<void(std::string_view)> receive;
};

/// Follows redirects. An Authorization header goes only to the scheme, host and port of the first address.
/// Fails with an HttpError for a broken connection or a status other than 200 and 206.
void http_get(const HttpRequest& request, const HttpReceiver& receiver);

}  // namespace puna::hub
