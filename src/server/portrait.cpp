#include "server/portrait.h"

#include "server/reply_json.h"

namespace puna::server {
namespace {

ModelCard::Work work_of(const Service& service) {
  using enum ModelCard::Work;
  if (service.model().speech()) return speech;
  if (service.pooling() == Pooling::rank) return ranking;
  return service.model().can_generate() ? text : embedding;
}

}  // namespace

Portrait::Portrait(const Service& service)
    : context(service.model().context()),
      concurrency(service.model().concurrency()),
      pool_capacity_bytes(service.model().budget().pool),
      most_bytes(service.model().budget().weights + service.model().budget().step + pool_capacity_bytes),
      gpu_bytes(service.model().budget().on_gpu),
      work(work_of(service)),
      sees(service.model().projector() != nullptr),
      settings(describe_settings(service.options().reply.for_model(service.model(), 0))) {
  const LoadedModel& model = service.model();
  const ServiceOptions& options = service.options();
  meta = Json::object({{"vocab_type", model.facts().vocabulary_kind},
                       {"n_vocab", model.decoder().vocabulary_size()},
                       {"n_ctx", context},
                       {"n_ctx_train", model.facts().trained_context},
                       {"n_embd", model.decoder().width(Output::embeddings)},
                       {"n_params", model.facts().parameters},
                       {"size", model.facts().bytes}});
  const auto spelling = [&](std::optional<Token> token) { return token ? model.tokenizer().bytes(*token) : ""; };
  properties =
      Json::object({{"default_generation_settings", Json::object({{"n_ctx", context}, {"params", settings}})},
                    {"total_slots", concurrency},
                    {"pool_tokens", model.decoder().limits().pool_tokens},
                    {"ranks", model.team().ranks()},
                    {"split_mode", cluster::split_mode_names[static_cast<size_t>(model.team().mode())]},
                    {"model_alias", service.name()},
                    {"model_path", options.model_path},
                    {"modalities", Json::object({{"vision", sees}, {"audio", false}})},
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
                    {"eos_token", spelling(model.tokenizer().special().eos)}});
}

}  // namespace puna::server
