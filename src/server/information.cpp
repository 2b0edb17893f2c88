#include <algorithm>

#include "base/version.h"
#include "options/values.h"
#include "server/routes.h"

namespace puna::server {
namespace {

/// Loads a model that has never been loaded, but wakes none that sleeps.
void with_portrait(const Visit& visit, const Field& body, Json (*describe)(const Visit&, const ModelState&)) {
  const ModelPool::Model model = named_model(visit, body);
  const auto answer = [visit, model, describe] {
    visit.exchange->send_json(describe(visit, visit.host.pool.state(model)));
  };
  if (visit.host.pool.state(model).portrait) return answer();
  with_model(visit, body, model, [answer](const Call& /*call*/) { answer(); });
}

Json describe_properties(const Visit& /*visit*/, const ModelState& state) {
  return Json(state.portrait->properties)
      .add({{"build_info", build_name()}, {"is_sleeping", state.status != ModelStatus::loaded}});
}

Json describe_slots(const Visit& visit, const ModelState& state) {
  if (!state.model->options().shows_slots) throw ApiError(501, "the server was started with --no-slots");
  const Portrait& portrait = *state.portrait;
  const std::vector<SchedulerStatus::Running>& running = state.engine.scheduler.running;
  const std::optional<std::string> must_have_room = visit.request->parameter("fail_on_no_slot");
  if (must_have_room && find_boolean(*must_have_room).value_or(true) && running.size() == portrait.concurrency)
    throw ApiError(503, "no slot available");
  Json slots = Json::array();
  for (size_t slot = 0; slot < portrait.concurrency; ++slot) {
    const auto job = std::ranges::find(running, slot, &SchedulerStatus::Running::slot);
    const bool is_busy = job != running.end();
    slots.push(Json::object(
        {{"id", slot},
         {"id_task", is_busy ? Json(job->id) : Json(-1)},
         {"n_ctx", portrait.context},
         {"speculative", false},
         {"is_processing", is_busy},
         {"n_tokens", is_busy ? job->tokens : 0},
         {"params", portrait.settings},
         {"next_token",
          Json::array({Json::object({{"has_next_token", is_busy}, {"n_decoded", is_busy ? job->generated : 0}})})}}));
  }
  return slots;
}

Json describe_activity(const ModelState& state) {
  const SchedulerStatus& now = state.engine.scheduler;
  Usage usage = state.model->metrics().total();
  for (const SchedulerStatus::Running& job : now.running) usage.generated_tokens += job.generated;
  return Json::object({{"id", state.model->name()},
                       {"status", status_name(state.status)},
                       {"running", now.running.size()},
                       {"waiting", now.waiting + state.waiting},
                       {"bytes", state.bytes},
                       {"prompt_tokens", usage.prompt_tokens},
                       {"cached_tokens", usage.cached_tokens},
                       {"generated_tokens", usage.generated_tokens}});
}

}  // namespace

void health(const Visit& visit, const Field& /*body*/) { visit.exchange->send_json(Json::object({{"status", "ok"}})); }

void properties(const Visit& visit, const Field& body) {
  const Host& host = visit.host;
  if (!host.is_router() || visit.request->parameter("model")) return with_portrait(visit, body, describe_properties);
  const size_t most = host.pool.options().most_models;
  visit.exchange->send_json(
      Json::object({{"role", "router"},
                    {"max_instances", most == SIZE_MAX ? 0 : most},
                    {"models_autoload", host.loads_on_demand},
                    {"model_alias", "llama-server"},
                    {"model_path", "none"},
                    {"default_generation_settings", Json::object({{"params", Json::object()}, {"n_ctx", 0}})},
                    {"build_info", build_name()}}));
}

void list_slots(const Visit& visit, const Field& body) { with_portrait(visit, body, describe_slots); }

void metrics(const Visit& visit, const Field& body) {
  const ModelState state = visit.host.pool.state(named_model(visit, body));
  if (!state.model->options().shows_metrics)
    throw ApiError(501, "metrics are served only by a server that is started with --metrics");
  const size_t capacity = state.status == ModelStatus::loaded ? state.portrait->pool_capacity_bytes : 0;
  visit.exchange->send(
      {.body = state.model->metrics().render(state.engine, capacity), .content_type = "text/plain; version=0.0.4"});
}

void activity(const Visit& visit, const Field& /*body*/) {
  Host& host = visit.host;
  Json models = Json::array();
  size_t used = 0;
  const std::optional<SharedMemory>& shared = host.pool.options().memory;
  size_t budget = shared ? shared->bytes() : 0;
  for (const ModelPool::Model& model : host.models.all()) {
    const ModelState state = host.pool.state(model);
    if (state.status == ModelStatus::unloaded && !state.portrait) continue;
    models.push(describe_activity(state));
    used += state.bytes;
    if (!shared && state.portrait) budget = state.portrait->most_bytes;
  }
  visit.exchange->send_json(
      Json::object({{"memory", Json::object({{"used", used}, {"budget", budget}})}, {"models", models}}));
}

}  // namespace puna::server
