#pragma once

// Asio 1.74 uses std::exchange without including this.
#include <utility>
// Only connection.cpp and transport.cpp include these, which take long to compile.
#include <atomic>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <functional>
#include <unordered_set>

#include "server/transport.h"

namespace boost::asio::ssl {
class context;
}

namespace puna::server {

namespace asio = boost::asio;
using Socket = asio::basic_stream_socket<asio::generic::stream_protocol, asio::io_context::executor_type>;

/// A client's connection, as its listener sees it.
class Link {
 public:
  virtual ~Link() = default;
  /// Closes at once, or if asked, after the answer that is under way.
  virtual void stop(bool is_gentle) = 0;
};

/// What the connections of one listener share. It belongs to the transport's thread.
struct Site {
  TransportOptions options;
  Responder& responder;
  asio::thread_pool& workers;
  asio::ssl::context* tls = nullptr;
  std::unordered_set<std::shared_ptr<Link>> links;  // the open ones
  std::function<void()> link_closed;
  /// Of all the requests that are being read or answered. Those may outlive the site, on other threads.
  std::shared_ptr<std::atomic<size_t>> body_bytes = std::make_shared<std::atomic<size_t>>();
};

void start_connection(Site& site, Socket socket);

inline std::chrono::steady_clock::duration ticks(Seconds time) {
  return std::chrono::duration_cast<std::chrono::steady_clock::duration>(time);
}

}  // namespace puna::server
