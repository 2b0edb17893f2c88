#include "server/router.h"

#include <algorithm>
#include <array>

#include "server/routes.h"

namespace puna::server {
namespace {

struct Route {
  std::string_view method;
  std::string_view path;  // one that ends in a slash takes whatever follows
  void (*handle)(const Call&);
  bool is_public = false;  // needs no key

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
    {"GET", "/health", health, true},
    {"GET", "/models", list_models, true},
    {"GET", "/models/", show_model},
    {"GET", "/props", properties},
    {"GET", "/metrics", metrics},
    {"GET", "/slots", list_slots},
    {"GET", "/lora-adapters", list_adapters},
});

std::string_view without_version(std::string_view path) { return path.starts_with("/v1/") ? path.substr(3) : path; }

const Route* find_route(std::string_view path) {
  const auto* found = std::ranges::find_if(
      routes, [&](const Route& route) { return route.matches(path) || route.matches(without_version(path)); });
  return found == routes.end() ? nullptr : found;
}

Dialect dialect_of(std::string_view path) {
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
  return path.starts_with(access_.prefix) ? path.substr(access_.prefix.size()) : "";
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
  const Route* route = find_route(path_of(request));
  if ((route == nullptr || !route->is_public) && !has_key(access_, request))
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
  if (service_ == nullptr) return refusal(request, 503, "Loading model");
  return std::nullopt;
}

void Router::handle(const Request& request, const std::shared_ptr<Exchange>& exchange) {
  const std::string path = path_of(request);
  const Route& route = *find_route(path);
  try {
    const JsonDocument document(route.method == "POST" ? std::string_view(request.body) : "", "the body");
    const std::string_view rest = route.path.ends_with('/') ? without_version(path).substr(route.path.size()) : "";
    route.handle({*service_, request, document.root(), rest, exchange, dialect_of(path)});
  } catch (const std::exception&) {
    exchange->send(ApiError::from(std::current_exception(), 400).response(dialect_of(path)));
  }
}

}  // namespace puna::server
