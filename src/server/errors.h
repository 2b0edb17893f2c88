#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>

#include "base/error.h"
#include "server/http.h"

namespace puna::server {

/// Whose shape an error takes. llama-server's own routes have OpenAI's.
enum class Dialect : uint8_t { openai, anthropic, whisper, ollama };

class ApiError : public Error {
 public:
  ApiError(int code, const std::string& message, std::string field = "")
      : Error(message), status(code), parameter(std::move(field)) {}

  static ApiError past_context(size_t tokens, size_t context, std::string field);
  /// Any exception. `status` is for a plain Error, whose cause is the request while it is read, and later the server.
  static ApiError from(const std::exception_ptr& failure, int status);

  Json body(Dialect dialect) const;
  Response response(Dialect dialect) const;
  /// For a stream that has begun.
  std::string last_event(Dialect dialect) const;

  int status;
  std::string parameter;
  std::optional<std::pair<size_t, size_t>> counts;  // the tokens of an input that is too long, and of the context
};

/// Builds a whole answer, which may be large, away from the transport's thread. What `build` throws is the answer.
void answer_later(const std::shared_ptr<Exchange>& exchange, Dialect dialect, std::function<Json()> build);

}  // namespace puna::server
