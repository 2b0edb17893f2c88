#pragma once

#include <atomic>

#include "server/visit.h"
#include "server/web_page.h"

namespace puna::server {

/// Checks who is asking, and finds the route.
class Router final : public Responder {
 public:
  Router(Host& host, PageOptions page) : host_(host), access_(host.access), page_(std::move(page)) {}

  /// Until this, every route answers 503.
  void open() { is_open_ = true; }

  Headers headers_for(const Request& request) const override;
  std::optional<Response> screen(const Request& request) const override;
  Response refusal(const Request& request, int status, const std::string& message) const override;
  void handle(Request request, const std::shared_ptr<Exchange>& exchange) override;

 private:
  /// Without the prefix; empty for a path that lacks it.
  std::string path_of(const Request& request) const;
  std::optional<Response> page_file(const Request& request) const;

  Host& host_;
  const AccessOptions& access_;
  PageOptions page_;
  std::atomic<bool> is_open_ = false;
};

}  // namespace puna::server
