#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "base/units.h"
#include "server/http.h"

namespace puna::server {

struct TransportOptions {
  std::string host = "127.0.0.1";  // or a Unix socket, whose name ends in .sock
  uint16_t port = 8080;
  bool shares_port = false;
  std::filesystem::path certificate_file;
  std::filesystem::path key_file;
  Seconds timeout{600};  // for a whole request to arrive, and for each write
  Seconds heartbeat{15};
  Seconds grace{25};
  size_t workers = 4;
};

/// HTTP/1.1 for any number of connections on one thread, with a few workers for the requests that have bodies.
class Transport {
 public:
  /// Listens and serves from now on. The responder outlives it.
  Transport(const TransportOptions& options, Responder& responder);
  ~Transport();

  /// "http://127.0.0.1:8080"
  const std::string& address() const;
  bool is_local() const;
  /// Returns after SIGTERM or SIGINT, when the requests in progress have been answered, the grace has run out, or a
  /// second signal has come. The responder is not called after that. `ready` is called once signals are caught.
  void wait_for_signal(const std::function<void()>& ready);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace puna::server
