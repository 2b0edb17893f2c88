#pragma once

#include <atomic>

#include "server/access.h"
#include "server/service.h"

namespace puna::server {

/// Checks who is asking, finds the route, and turns whatever it throws into an answer.
class Router final : public Responder {
 public:
  explicit Router(AccessOptions access) : access_(std::move(access)) {}

  /// Until this, every route answers 503.
  void open(Service& service) { service_ = &service; }

  Headers headers_for(const Request& request) const override;
  std::optional<Response> screen(const Request& request) const override;
  Response refusal(const Request& request, int status, const std::string& message) const override;
  void handle(const Request& request, const std::shared_ptr<Exchange>& exchange) override;

 private:
  /// Without the prefix; empty for a path that lacks it.
  std::string path_of(const Request& request) const;

  AccessOptions access_;
  std::atomic<Service*> service_ = nullptr;
};

}  // namespace puna::server
