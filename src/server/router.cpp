#include "server/router.h"

#include <algorithm>
#include <array>

#include "server/routes.h"

namespace puna::server {
namespace {

enum class Kind : uint8_t {
  text,
  speech,  // takes a form, not JSON
  list,    // takes an array
  any,
  open  // needs no key
};

struct Route {
  std::string_view method;
  std::string_view path;  // one that ends in a slash takes whatever follows
  void (*handle)(const Call&);
  Kind kind = Kind::text;

  bool matches(std::string_view given) const { return path.ends_with('/') ? given.starts_with(path) : given == path; }
};

/// The first that matches wins. A route without /v1 is also found with it.
constexpr auto routes = std::to_array<Route>({
    {"POST", "/v1/completions", completions},
    {"POST", "/v1/embeddings", embeddings},
    {"POST", "/chat/completions", chat_completions},
    {"POST", "/chat/completions/input_tokens", count_chat_tokens},
    {"POST", "/responses", responses},
    {"POST", "/responses/input_tokens", count_response_tokens},
    {"POST", "/messages", messages},
    {"POST", "/messages/count_tokens", count_message_tokens},
    {"POST", "/completion", native_completion},
    {"POST", "/completions", native_completion},
    {"POST", "/infill", infill},
    {"POST", "/embedding", native_embeddings},
    {"POST", "/embeddings", native_embeddings},
    {"POST", "/rerank", rerank},
    {"POST", "/reranking", rerank},
    {"POST", "/tokenize", tokenize},
    {"POST", "/detokenize", detokenize},
    {"POST", "/apply-template", apply_template},
    {"POST", "/slots/", act_on_slot},
    {"POST", "/lora-adapters", set_adapters, Kind::list},
    {"POST", "/audio/transcriptions", transcriptions, Kind::speech},
    {"POST", "/audio/translations", translations, Kind::speech},
    {"POST", "/inference", native_transcription, Kind::speech},
    {"POST", "/load", load_speech_model, Kind::speech},
    {"GET", "/health", health, Kind::open},
    {"GET", "/models", list_models, Kind::open},
    {"GET", "/models/", show_model, Kind::any},
    {"GET", "/props", properties, Kind::any},
    {"GET", "/metrics", metrics, Kind::any},
    {"GET", "/slots", list_slots, Kind::any},
    {"GET", "/lora-adapters", list_adapters, Kind::any},
});

std::string_view without_version(std::string_view path) { return path.starts_with("/v1/") ? path.substr(3) : path; }

/// One of another method, if the path has none of this.
const Route* find_route(std::string_view path, std::string_view method = "") {
  const Route* other = nullptr;
  for (const Route& route : routes) {
    if (!route.matches(path) && !route.matches(without_version(path))) continue;
    if (route.method == (method == "HEAD" ? "GET" : method)) return &route;
    if (other == nullptr) other = &route;
  }
  return other;
}

Dialect dialect_of(std::string_view path) {
  if (without_version(path) == "/inference" || path == "/load") return Dialect::whisper;
  return without_version(path).starts_with("/messages") ? Dialect::anthropic : Dialect::openai;
}

Response preflight(const Request& request) {
  return {.content_type = "text/plain",
          .headers = {{"Access-Control-Allow-Methods", "GET, POST"},
                      {"Access-Control-Allow-Headers",
                       std::string(request.header("access-control-request-headers").value_or("*"))},
                      {"Access-Control-Max-Age", "600"}}};
}

}  // namespace

std::string Router::path_of(const Request& request) const {
  std::string path = request.path();
  // Clients that join a base address and a path often leave a slash too many.
  path.erase(std::unique(path.begin(), path.end(), [](char left, char right) { return left == '/' && right == '/'; }),
             path.end());
  if (path.ends_with('/')) path.pop_back();
  path = path.starts_with(access_.prefix) ? path.substr(access_.prefix.size()) : "";
  return !path.empty() && path == access_.inference_path && find_route(path) == nullptr ? "/inference" : path;
}

Headers Router::headers_for(const Request& request) const {
  if (!request.header("origin") || !allows_origin(access_, request)) return {};
  return {{"Access-Control-Allow-Origin", std::string(*request.header("origin"))},
          {"Access-Control-Allow-Credentials", "true"},
          {"Access-Control-Expose-Headers", "Retry-After"},
          {"Vary", "Origin"}};
}

Response Router::refusal(const Request& request, int status, const std::string& message) const {
  return ApiError(status, message).response(dialect_of(path_of(request)));
}

std::optional<Response> Router::screen(const Request& request) const {
  if (!allows_origin(access_, request)) {
    return refusal(request, 403,
                   fmt::format("a page at {} may not use this server; --cors-origins allows it",
                               quote(*request.header("origin"))));
  }
  if (request.method == "OPTIONS") return preflight(request);
  const Route* route = find_route(path_of(request), request.method);
  if ((route == nullptr || route->kind != Kind::open) && !has_key(access_, request))
    return refusal(request, 401, "Invalid API Key");
  if (route == nullptr) {
    return refusal(
        request, 404,
        fmt::format("there is no route {}; clients use {}/v1 as their base", quote(request.path()), access_.prefix));
  }
  if (route->method != (request.method == "HEAD" ? "GET" : request.method)) {
    Response answer = refusal(
        request, 405, fmt::format("{} takes {}, not {}", quote(request.path()), route->method, quote(request.method)));
    answer.headers.emplace_back("Allow", route->method);
    return answer;
  }
  const Service* service = service_;
  if (service == nullptr) return refusal(request, 503, "Loading model");
  if (service->model().speech() && (route->kind == Kind::text || route->kind == Kind::list))
    return refusal(request, 501, "this model only transcribes speech, at /v1/audio/transcriptions");
  if (!service->model().speech() && route->kind == Kind::speech)
    return refusal(request, 501, "this model does not transcribe; serve one such as openai/whisper-base");
  return std::nullopt;
}

void Router::handle(const Request& request, const std::shared_ptr<Exchange>& exchange) {
  const std::string path = path_of(request);
  const Route& route = *find_route(path, request.method);
  try {
    const bool has_json = route.method == "POST" && route.kind != Kind::speech;
    const JsonDocument document(has_json ? std::string_view(request.body) : "", "the body", route.kind == Kind::list);
    const std::string_view rest = route.path.ends_with('/') ? without_version(path).substr(route.path.size()) : "";
    route.handle({*service_, request, document.root(), rest, exchange, dialect_of(path)});
  } catch (const std::exception&) {
    exchange->send(ApiError::from(std::current_exception(), 400).response(dialect_of(path)));
  }
}

}  // namespace puna::server
