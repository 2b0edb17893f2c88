#include "server/router.h"

#include <algorithm>
#include <array>

#include "server/routes.h"

namespace puna::server {
namespace {

/// For a route that needs its model loaded.
template <void (*Handle)(const Call&)>
void loaded(const Visit& visit, const Field& body) {
  with_model(visit, body, named_model(visit, body), Handle);
}

struct Route {
  std::string_view method;
  std::string_view path;  // one that ends in a slash takes whatever follows
  void (*handle)(const Visit&, const Field&);
  Need need = Need::text;
  bool needs_key = true;

  bool matches(std::string_view given) const { return path.ends_with('/') ? given.starts_with(path) : given == path; }
};

/// The first that matches wins. A route without /v1 is also found with it.
constexpr auto routes = std::to_array<Route>({
    {"POST", "/v1/completions", loaded<completions>},
    {"POST", "/v1/embeddings", loaded<embeddings>},
    {"POST", "/chat/completions", loaded<chat_completions>},
    {"POST", "/chat/completions/input_tokens", loaded<count_chat_tokens>},
    {"POST", "/responses", loaded<responses>},
    {"POST", "/responses/input_tokens", loaded<count_response_tokens>},
    {"POST", "/messages", loaded<messages>},
    {"POST", "/messages/count_tokens", loaded<count_message_tokens>},
    {"POST", "/completion", loaded<native_completion>},
    {"POST", "/completions", loaded<native_completion>},
    {"POST", "/infill", loaded<infill>},
    {"POST", "/embedding", loaded<native_embeddings>},
    {"POST", "/embeddings", loaded<native_embeddings>},
    {"POST", "/rerank", loaded<rerank>},
    {"POST", "/reranking", loaded<rerank>},
    {"POST", "/tokenize", loaded<tokenize>},
    {"POST", "/detokenize", loaded<detokenize>},
    {"POST", "/apply-template", loaded<apply_template>},
    {"POST", "/slots/", loaded<act_on_slot>},
    {"POST", "/lora-adapters", set_adapters, Need::list},
    {"POST", "/audio/transcriptions", loaded<transcriptions>, Need::speech},
    {"POST", "/audio/translations", loaded<translations>, Need::speech},
    {"POST", "/inference", loaded<native_transcription>, Need::speech},
    {"POST", "/load", load_speech_model, Need::speech},
    {"POST", "/models/load", load_model},
    {"POST", "/models/unload", unload_model},
    {"POST", "/api/chat", ollama_chat},
    {"POST", "/api/generate", ollama_generate},
    {"POST", "/api/embed", ollama_embed},
    {"POST", "/api/embeddings", ollama_embeddings},
    {"POST", "/api/show", ollama_show, Need::any},
    {"POST", "/api/pull", ollama_pull},
    {"GET", "/api/tags", ollama_tags},
    {"GET", "/api/ps", ollama_running},
    {"GET", "/api/version", ollama_version, Need::any, false},
    {"GET", "/activity", activity},
    {"GET", "/models/sse", watch_models},
    {"GET", "/health", health, Need::any, false},
    {"GET", "/models", list_models, Need::any, false},
    {"GET", "/models/", show_model, Need::any},
    {"GET", "/props", properties, Need::any},
    {"GET", "/metrics", metrics, Need::any},
    {"GET", "/slots", list_slots, Need::any},
    {"GET", "/lora-adapters", list_adapters, Need::any},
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
  if (path.starts_with("/api/")) return Dialect::ollama;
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

std::optional<Response> Router::page_file(const Request& request) const {
  if (request.method != "GET" && request.method != "HEAD") return std::nullopt;
  const std::string path = request.path();
  // Ollama's clients ask this to see whether the server is up.
  if (path == "/" && request.method == "HEAD" && !page_.is_served) return Response{.content_type = "text/plain"};
  // The page's own addresses are relative to it.
  if (path == access_.prefix && page_.is_served)
    return Response{.status = 301, .content_type = "text/plain", .headers = {{"Location", access_.prefix + '/'}}};
  if (!path.starts_with(access_.prefix + '/')) return std::nullopt;
  return find_page_file(page_, request, std::string_view(path).substr(access_.prefix.size()));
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
    return refusal(
        request, 403,
        fmt::format(
            "a page at {} may not use this server; --cors-origins allows it, and so does --api-key without that",
            quote(*request.header("origin"))));
  }
  if (request.method == "OPTIONS") return preflight(request);
  const Route* route = find_route(path_of(request), request.method);
  if (std::optional<Response> file = route == nullptr ? page_file(request) : std::nullopt) return file;
  if ((route == nullptr || route->needs_key) && !has_key(access_, request))
    return refusal(request, 401, "Invalid API Key");
  if (route == nullptr && dialect_of(path_of(request)) == Dialect::ollama) {
    return refusal(request, 404,
                   fmt::format("there is no route {}; `puna pull`, `puna rm` and presets manage the models",
                               quote(request.path())));
  }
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
  if (!is_open_) return refusal(request, 503, "Loading model");
  return std::nullopt;
}

void Router::handle(Request request, const std::shared_ptr<Exchange>& exchange) {
  const std::string path = path_of(request);
  const Route& route = *find_route(path, request.method);
  const std::string_view rest = route.path.ends_with('/') ? without_version(path).substr(route.path.size()) : "";
  const Visit visit{
      host_,     std::make_shared<const Request>(std::move(request)), std::string(rest), exchange, dialect_of(path),
      route.need};
  visit.answer([&](const Field& body) { route.handle(visit, body); });
}

}  // namespace puna::server
