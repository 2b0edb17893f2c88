#include <algorithm>
#include <array>

#include "options/values.h"
#include "server/routes.h"

namespace puna::server {
namespace {

Json describe_modalities(ModelCard::Work work, bool sees) {
  constexpr std::array outputs = {"text", "embedding", "ranking", "text"};
  Json inputs = Json::array({work == ModelCard::Work::speech ? "audio" : "text"});
  if (sees) inputs.push("image");
  return Json::object(
      {{"input_modalities", inputs}, {"output_modalities", Json::array({outputs[static_cast<size_t>(work)]})}});
}

Json describe_model(const Visit& visit, const ModelPool::Model& model, std::string_view name) {
  const ModelState state = visit.host.pool.state(model);
  // Some clients choose their way of talking by the owner.
  Json result = Json::object({{"id", name},
                              {"object", "model"},
                              {"created", visit.host.start_time},
                              {"owned_by", "llamacpp"},
                              {"aliases", Json::array_of(model->options().names)}});
  if (state.portrait) {
    result.add({{"architecture", describe_modalities(state.portrait->work, state.portrait->sees)},
                {"meta", state.portrait->meta}});
  } else {
    const auto card = model->card();
    result.add("architecture", describe_modalities(card ? card->work : ModelCard::Work::text, card && card->sees));
  }
  Json status = Json::object({{"value", status_name(state.status)}});
  if (!state.failure.empty()) status.add({{"failed", true}, {"exit_code", 1}});
  // The list needs no key, but the server's files are not for everyone to see.
  if (visit.host.is_router() && has_key(visit.host.access, *visit.request)) {
    result.add("path", model->path().string());
    status.add("args", Json::array_of(model->source().arguments));
    if (!state.failure.empty()) status.add("error", state.failure);
  }
  return result.add("status", status);
}

void send_list(const Visit& visit) {
  Json list = Json::array();
  for (const ModelPool::Model& model : listed_models(visit)) list.push(describe_model(visit, model, model->name()));
  visit.exchange->send_json(Json::object({{"object", "list"}, {"data", list}}));
}

void send_one(const Visit& visit) {
  if (visit.host.is_router()) visit.host.models.refresh();
  visit.exchange->send_json(describe_model(visit, named_model(visit, visit.rest), visit.rest));
}

void send_success(const Visit& visit) { visit.exchange->send_json(Json::object({{"success", true}})); }

}  // namespace

std::vector<ModelPool::Model> listed_models(const Visit& visit) {
  Host& host = visit.host;
  const std::optional<std::string> wish = visit.request->parameter("reload");
  const bool reloads = wish && find_boolean(*wish).value_or(true);
  if (reloads && !has_key(host.access, *visit.request)) throw ApiError(401, "Invalid API Key");
  if (host.is_router()) host.models.refresh(reloads);
  std::vector<ModelPool::Model> models = host.models.all();
  std::erase_if(models, [](const ModelPool::Model& model) { return model->source().is_unvetted && !model->card(); });
  return models;
}

void list_models(const Visit& visit, const Field& /*body*/) {
  visit.host.is_router() ? visit.answer_on_worker(send_list) : send_list(visit);
}

void show_model(const Visit& visit, const Field& /*body*/) {
  visit.host.is_router() ? visit.answer_on_worker(send_one) : send_one(visit);
}

void load_model(const Visit& visit, const Field& body) {
  visit.host.pool.load(named_model(visit, body));
  send_success(visit);
}

void unload_model(const Visit& visit, const Field& body) {
  visit.host.pool.unload(named_model(visit, body));
  send_success(visit);
}

void watch_models(const Visit& visit, const Field& /*body*/) { visit.host.events.subscribe(visit.exchange); }

}  // namespace puna::server
