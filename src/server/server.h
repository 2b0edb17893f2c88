#pragma once

#include <functional>
#include <memory>

#include "server/access.h"
#include "server/service.h"
#include "server/transport.h"

namespace puna::server {

struct ServerOptions {
  TransportOptions transport;
  AccessOptions access;
  ServiceOptions service;
};

/// Listens, loads the model, and serves until a signal asks it to stop.
void serve(const ServerOptions& options, const std::function<std::unique_ptr<LoadedModel>()>& load);

}  // namespace puna::server
