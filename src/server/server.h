#pragma once

#include "server/access.h"
#include "server/model_list.h"
#include "server/transport.h"
#include "server/web_page.h"

namespace puna::server {

struct ServerOptions {
  TransportOptions transport;
  AccessOptions access;
  PageOptions page;
  /// With memory to share, requests choose among the models. Otherwise there is one, which is loaded first.
  PoolOptions pool;
  bool loads_on_demand = true;
};

/// Listens, and serves until a signal asks it to stop.
void serve(const ServerOptions& options, ModelFinder finder);

}  // namespace puna::server
