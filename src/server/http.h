#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/json.h"

namespace puna::server {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string target;
  Headers headers;  // names in lower case
  std::string body;

  std::optional<std::string_view> header(std::string_view name) const;
  /// The target without its query, and a value from that query. Both have their percent signs decoded.
  std::string path() const;
  std::optional<std::string> parameter(std::string_view name) const;
};

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json; charset=utf-8";
  Headers headers;
};

/// One server-sent event.
std::string event(const Json& data, std::string_view name = "");

enum class Stream : uint8_t {
  events,   // server-sent
  notices,  // the same but endless, so a server that stops does not wait for it
  lines     // of JSON
};

/// How a client keeps up with its answer.
enum class Flow : uint8_t { reading, behind, gone };

/// The way back to the client of one request. Any thread may call it, and nothing happens once the client is gone.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// Either a whole answer,
  virtual void send(Response response) = 0;
  void send_json(const Json& body) { send({.body = body.text()}); }
  /// or a stream.
  virtual void open_stream(Stream kind) = 0;
  virtual void write(std::string text) = 0;
  virtual void close_stream() = 0;

  /// Both functions are called on the transport's thread, in the order of these calls.
  virtual void watch(std::function<void(Flow)> changed) = 0;
  virtual void post(std::function<void()> action) = 0;
  /// Runs on a worker, unless the client has gone by then. Only the transport's thread may call this.
  virtual void offload(std::function<void()> action) = 0;
};

/// What a transport serves. None of these may throw.
class Responder {
 public:
  virtual ~Responder() = default;
  /// Those that any answer to this request has.
  virtual Headers headers_for(const Request& request) const = 0;
  /// An answer that needs no body to be read, such as a refusal.
  virtual std::optional<Response> screen(const Request& request) const = 0;
  /// For a fault that the transport found.
  virtual Response refusal(const Request& request, int status, const std::string& message) const = 0;
  /// A GET is handled on the transport's thread, so that it is answered however busy the workers are.
  virtual void handle(Request request, const std::shared_ptr<Exchange>& exchange) = 0;
};

}  // namespace puna::server
