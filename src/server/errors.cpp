#include "server/errors.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/log.h"

namespace puna::server {
namespace {

struct Kind {
  int status;
  std::string_view openai;
  std::string_view anthropic;
};

constexpr auto kinds = std::to_array<Kind>({{400, "invalid_request_error", "invalid_request_error"},
                                            {401, "authentication_error", "authentication_error"},
                                            {403, "permission_error", "permission_error"},
                                            {404, "not_found_error", "not_found_error"},
                                            {413, "invalid_request_error", "request_too_large"},
                                            {429, "rate_limit_error", "rate_limit_error"},
                                            {500, "server_error", "api_error"},
                                            {501, "not_supported_error", "api_error"},
                                            {503, "unavailable_error", "overloaded_error"}});

}  // namespace

ApiError ApiError::past_context(size_t tokens, size_t context, std::string field) {
  // Agents look for these words, and then shorten their history.
  ApiError error(400,
                 fmt::format("request ({} tokens) exceeds the available context size ({} tokens), try increasing it",
                             tokens, context),
                 std::move(field));
  error.counts = {tokens, context};
  return error;
}

ApiError ApiError::from(const std::exception_ptr& failure, int status) {
  std::string message;
  try {
    std::rethrow_exception(failure);
  } catch (const ApiError& error) {
    return error;
  } catch (const UsageError& error) {
    return {400, error.what()};
  } catch (const std::bad_alloc&) {
    return {503, "the server is out of memory"};
  } catch (const Error& error) {
    if (status < 500) return {status, error.what()};
    message = error.what();
  } catch (const std::exception& error) {
    message = error.what();
  }
  log::write(log::Level::error, message);
  return {500, message};
}

Json ApiError::body(Dialect dialect) const {
  if (dialect == Dialect::whisper || dialect == Dialect::ollama) return Json::object({{"error", what()}});
  const auto* found = std::ranges::find(kinds, status, &Kind::status);
  const Kind& kind = found == kinds.end() ? kinds.front() : *found;
  Json error = Json::object();
  if (dialect == Dialect::anthropic) {
    const std::string opening =
        counts ? fmt::format("prompt is too long: {} tokens > {} maximum; ", counts->first, counts->second) : "";
    error.add({{"type", kind.anthropic}, {"message", opening + what()}});
    if (counts) error.add("code", "context_length_exceeded");
  } else {
    error.add({{"code", counts ? Json("context_length_exceeded") : Json(status)},
               {"message", what()},
               {"type", counts ? "exceed_context_size_error" : kind.openai},
               {"param", parameter.empty() ? Json() : Json(parameter)}});
  }
  if (counts) error.add({{"n_prompt_tokens", counts->first}, {"n_ctx", counts->second}});
  return dialect == Dialect::anthropic ? Json::object({{"type", "error"}, {"error", error}})
                                       : Json::object({{"error", error}});
}

Response ApiError::response(Dialect dialect) const {
  Response answer{.status = status, .body = body(dialect).text()};
  if (status == 429 || status == 503) answer.headers.emplace_back("Retry-After", "1");
  if (status == 401) answer.headers.emplace_back("WWW-Authenticate", "Bearer");
  return answer;
}

std::string ApiError::last_event(Dialect dialect) const {
  if (dialect == Dialect::ollama) return body(dialect).text() + '\n';
  return event(body(dialect), dialect == Dialect::anthropic ? "error" : "");
}

void answer_later(const std::shared_ptr<Exchange>& exchange, Dialect dialect, std::function<Json()> build) {
  exchange->offload([exchange, dialect, build = std::move(build)] {
    try {
      exchange->send_json(build());
    } catch (const std::exception&) {
      exchange->send(ApiError::from(std::current_exception(), 500).response(dialect));
    }
  });
}

}  // namespace puna::server
