#include "server/server.h"

#include "base/log.h"
#include "server/router.h"
#include "server/saved_cache.h"

namespace puna::server {
namespace {

void describe(const LoadedModel& model) {
  const DecoderLimits& limits = model.decoder().limits();
  const MemoryBudget& budget = model.budget();
  log::info("a request holds up to {} tokens (-c), {} run at once (-np), and the pool has {} tokens (--kv-pool)",
            limits.context, model.concurrency(), limits.pool_tokens);
  log::info("memory: {} of weights, {} for a step and up to {} for the pool, of {} free", format_bytes(budget.weights),
            format_bytes(budget.step), format_bytes(budget.pool), format_bytes(budget.free));
}

}  // namespace

void serve(const ServerOptions& options, const std::function<std::unique_ptr<LoadedModel>()>& load) {
  // A fault in these would otherwise show only in each request.
  const JsonDocument arguments(options.service.opening.template_arguments, "--chat-template-kwargs");
  std::optional<Service> service;
  Router router(options.access);
  Transport transport(options.transport, router);
  std::unique_ptr<LoadedModel> model = load();
  describe(*model);
  service.emplace(std::move(model), options.service);
  restore_cache(*service);
  if (!transport.is_local() && options.access.keys.empty())
    log::warning("anyone who can reach this machine can use the server; --api-key sets a key");
  transport.wait_for_signal([&] {
    router.open(*service);
    log::info("server is listening on {}{}", transport.address(), options.access.prefix);
  });
  save_cache(*service, service->stop());
}

}  // namespace puna::server
