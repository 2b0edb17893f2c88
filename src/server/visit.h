#pragma once

#include "server/access.h"
#include "server/model_list.h"

namespace puna::server {

/// What all routes share. It outlives the transport, which may still hold leases.
struct Host {
  Host(ModelFinder finder, PoolOptions pool_options, AccessOptions access_options);

  /// Whether requests choose among models. Otherwise every name means the one that there is.
  bool is_router() const { return pool.options().memory.has_value(); }

  AccessOptions access;
  bool loads_on_demand = true;
  int64_t start_time = unix_time();
  StatusEvents events;
  ModelPool pool;
  ModelList models;
};

/// What a route needs of its model, which also says what its body is.
enum class Need : uint8_t {
  text,
  speech,  // takes a form, not JSON
  list,    // takes an array
  any
};

/// One request, before any model is loaded for it. A route answers through the exchange, now or later, or throws.
struct Visit {
  Host& host;
  std::shared_ptr<const Request> request;
  std::string rest;  // of the path, after a route that ends in a slash
  std::shared_ptr<Exchange> exchange;
  Dialect dialect;
  Need need;
  std::chrono::steady_clock::time_point arrival = std::chrono::steady_clock::now();

  /// Calls the route with the parsed body, and makes what it throws the answer.
  void answer(const std::function<void(const Field& body)>& route) const;
  /// The same on a worker, for a GET that reads files.
  void answer_on_worker(void (*route)(const Visit&)) const;
};

/// The model that the body or the query names. Fails with 400 or 404.
ModelPool::Model named_model(const Visit& visit, const Field& body);
ModelPool::Model named_model(const Visit& visit, std::string_view name);

/// Calls the route once the model is loaded and it is this request's turn.
void with_model(const Visit& visit, const Field& body, const ModelPool::Model& model,
                const std::function<void(const Call&)>& route);

}  // namespace puna::server
