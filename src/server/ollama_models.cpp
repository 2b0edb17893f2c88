#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "base/hash.h"
#include "chat/reply_syntax.h"
#include "server/ollama.h"
#include "server/routes.h"

namespace puna::server {
namespace {

using Work = ModelCard::Work;
using std::chrono::system_clock;

/// Apps turn features on by it. This is the first version with all that is served here.
constexpr std::string_view api_version = "0.12.11";

std::string modified_at(const ServedModel& model) { return format_time(system_clock::from_time_t(model.modified())); }

Json describe_details(const ModelCard& card) {
  std::string size = format_count(card.parameters);
  std::erase(size, ' ');
  return Json::object({{"parent_model", ""},
                       {"format", "gguf"},
                       {"family", card.architecture},
                       {"families", Json::array({card.architecture})},
                       {"parameter_size", size},
                       {"quantization_level", card.weight_type}});
}

/// Apps tell models apart by it. A true digest would read every file.
std::string digest(const ServedModel& model) {
  Hash hash;
  hash.add(fmt::format("{} {}", model.name(), model.modified()));
  return fmt::format("{0:016x}{0:016x}{0:016x}{0:016x}", hash.value());
}

Json describe_model(const ServedModel& model, const ModelCard& card, size_t bytes) {
  const std::string name = model.name().find(':') == std::string::npos ? model.name() + ":latest" : model.name();
  return Json::object({{"name", name},
                       {"model", name},
                       {"modified_at", modified_at(model)},
                       {"size", bytes},
                       {"digest", digest(model)},
                       {"details", describe_details(card)}});
}

/// These apps would offer a speech model or a reranker for chat.
void send_tags(const Visit& visit) {
  Json list = Json::array();
  for (const ModelPool::Model& model : listed_models(visit)) {
    const auto card = model->card();
    if (card && (card->work == Work::speech || card->work == Work::ranking)) continue;
    list.push(card ? describe_model(*model, *card, card->bytes) : describe_model(*model, {}, 0));
  }
  visit.exchange->send_json(Json::object({{"models", list}}));
}

void send_running(const Visit& visit) {
  constexpr std::chrono::years for_ever{100};
  Json list = Json::array();
  for (const ModelPool::Model& model : visit.host.models.all()) {
    const ModelState state = visit.host.pool.state(model);
    if (state.status != ModelStatus::loaded) continue;
    const auto card = model->card();
    const auto left = std::chrono::duration_cast<system_clock::duration>(state.time_left.value_or(for_ever));
    list.push(describe_model(*model, card ? *card : ModelCard(), state.bytes)
                  .add({{"expires_at", format_time(system_clock::now() + left)},
                        {"size_vram", state.portrait->gpu_bytes},
                        {"context_length", state.portrait->context}}));
  }
  visit.exchange->send_json(Json::object({{"models", list}}));
}

Json describe_capabilities(const ServedModel& model, const ModelCard& card) {
  if (card.work != Work::text) return card.work == Work::embedding ? Json::array({"embedding"}) : Json::array();
  // A model whose template has no tools is told of them in words.
  Json list = Json::array({"completion", "tools"});
  if (card.infills) list.push("insert");
  if (card.sees) list.push("vision");
  if (ReplySyntax(card.chat_template).is_known_to_reason) list.push("thinking");
  if (model.options().embeds) list.push("embedding");
  return list;
}

Json describe_settings(const ModelCard& card) {
  Json settings = Json::object({{"general.parameter_count", card.parameters}});
  for (const auto& entry : card.settings.entries()) {
    if (entry.first == "general.parameter_count") continue;
    std::visit(
        [&]<typename Value>(const Value& value) {
          if constexpr (std::is_constructible_v<Json, Value>) settings.add(entry.first, value);
        },
        entry.second);
  }
  return settings;
}

}  // namespace

void ollama_tags(const Visit& visit, const Field& /*body*/) { visit.answer_on_worker(send_tags); }

void ollama_running(const Visit& visit, const Field& /*body*/) { visit.answer_on_worker(send_running); }

void ollama_show(const Visit& visit, const Field& body) {
  const ModelPool::Model model = named_model(visit, body);
  const auto answer = [exchange = visit.exchange, model] {
    const auto card = model->card();
    if (!card) throw ApiError(500, fmt::format("the files of model {} cannot be read", quote(model->name())));
    exchange->send_json(Json::object({{"modelfile", ""},
                                      {"parameters", ""},
                                      {"template", card->chat_template},
                                      {"details", describe_details(*card)},
                                      {"model_info", describe_settings(*card)},
                                      {"capabilities", describe_capabilities(*model, *card)},
                                      {"modified_at", modified_at(*model)}}));
  };
  if (model->card()) return answer();
  // Loading it downloads it, or says what is wrong.
  with_model(visit, body, model, [answer](const Call& /*call*/) { answer(); });
}

/// Many apps pull their model at each start. No client makes the server download one that is not on offer.
void ollama_pull(const Visit& visit, const Field& body) {
  named_model(visit, body);
  visit.exchange->send({.body = Json::object({{"status", "success"}}).text() + '\n'});
}

void ollama_version(const Visit& visit, const Field& /*body*/) {
  visit.exchange->send_json(Json::object({{"version", api_version}}));
}

}  // namespace puna::server
