#include "server/reply_json.h"
#include "server/routes.h"

namespace puna::server {
namespace {

Json describe_model(const Service& service, std::string_view name) {
  const LoadedModel& model = service.model();
  const Json meta = Json::object({{"vocab_type", model.facts().vocabulary_kind},
                                  {"n_vocab", model.decoder().vocabulary_size()},
                                  {"n_ctx", model.context()},
                                  {"n_ctx_train", model.facts().trained_context},
                                  {"n_embd", model.decoder().width(Output::embeddings)},
                                  {"n_params", model.facts().parameters},
                                  {"size", model.facts().bytes}});
  // Some clients choose their way of talking by the owner.
  return Json::object({{"id", name},
                       {"object", "model"},
                       {"created", service.start_time()},
                       {"owned_by", "llamacpp"},
                       {"aliases", Json::array_of(service.options().names)},
                       {"meta", meta}});
}

}  // namespace

void health(const Call& call) { call.exchange->send_json(Json::object({{"status", "ok"}})); }

void list_models(const Call& call) {
  call.exchange->send_json(
      Json::object({{"object", "list"}, {"data", Json::array({describe_model(call.service, call.service.name())})}}));
}

void show_model(const Call& call) { call.exchange->send_json(describe_model(call.service, call.rest)); }

void properties(const Call& call) {
  const LoadedModel& model = call.service.model();
  const ServiceOptions& options = call.service.options();
  const auto spelling = [&](std::optional<Token> token) { return token ? model.tokenizer().bytes(*token) : ""; };
  call.exchange->send_json(Json::object(
      {{"default_generation_settings",
        Json::object({{"n_ctx", model.context()}, {"params", describe_settings(options.reply.for_model(model, 0))}})},
       {"total_slots", model.concurrency()},
       {"pool_tokens", model.decoder().limits().pool_tokens},
       {"model_alias", call.service.name()},
       {"model_path", options.model_path},
       {"modalities", Json::object({{"vision", model.projector() != nullptr}, {"audio", false}})},
       {"endpoint_slots", options.shows_slots},
       {"endpoint_metrics", options.shows_metrics},
       {"chat_template", model.template_source()},
       {"chat_template_caps",
        Json::object({{"supports_system_role", true},
                      {"supports_tools", true},
                      {"supports_tool_calls", true},
                      {"supports_parallel_tool_calls", model.syntax().calls->before_next.exists()}})},
       {"tool_call_format", model.syntax().calls->family},
       {"bos_token", spelling(model.tokenizer().special().bos)},
       {"eos_token", spelling(model.tokenizer().special().eos)},
       {"build_info", options.version},
       {"is_sleeping", false}}));
}

void metrics(const Call& call) {
  Service& service = call.service;
  if (!service.options().shows_metrics)
    throw ApiError(501, "metrics are served only by a server that is started with --metrics");
  call.exchange->send({.body = service.metrics().render(service.engine().status(), service.model().budget().pool),
                       .content_type = "text/plain; version=0.0.4"});
}

}  // namespace puna::server
