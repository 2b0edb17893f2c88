#include "server/server.h"

#include <cstdlib>
#include <future>

#include "base/log.h"
#include "server/router.h"

namespace puna::server {
namespace {

void load_and_wait(ModelPool& pool, const ModelPool::Model& model) {
  const auto done = std::make_shared<std::promise<void>>();
  std::future<void> result = done->get_future();
  pool.acquire(pool.new_request(), model, [done](const ModelPool::Lease& /*lease*/, const std::exception_ptr& failure) {
    failure ? done->set_exception(failure) : done->set_value();
  });
  result.get();
}

void start_router(Host& host) {
  const std::vector<ModelPool::Model> models = host.models.all();
  if (models.empty()) log::warning("there is no model yet; `puna pull org/repo` fetches one, with no need to restart");
  for (const ModelPool::Model& model : models) {
    if (model->source().loads_at_start) host.pool.load(model);
  }
}

/// The models write to the transport's connections until they have stopped.
class StopFirst {
 public:
  explicit StopFirst(Host& host) : host_(host) {}
  StopFirst(const StopFirst&) = delete;
  StopFirst& operator=(const StopFirst&) = delete;
  ~StopFirst() {
    host_.pool.stop();
    host_.events.clear();
  }

 private:
  Host& host_;
};

}  // namespace

void serve(const ServerOptions& options, ModelFinder finder) {
  Host host(std::move(finder), options.pool, options.access);
  host.loads_on_demand = options.loads_on_demand;
  Router router(host, options.page);
  Transport transport(options.transport, router);
  const StopFirst stop_first(host);
  host.is_router() ? start_router(host) : load_and_wait(host.pool, host.models.all().front());
  if (!transport.is_local() && options.access.keys.empty())
    log::warning("anyone who can reach this machine can use the server; --api-key sets a key");
  transport.wait_for_signal([&] {
    router.open();
    log::info("server is listening on {}{}", transport.address(), options.access.prefix);
  });
  host.pool.stop();
  // A download may take hours, and the next one goes on from where it was.
  if (host.pool.is_downloading()) std::_Exit(0);
}

}  // namespace puna::server
