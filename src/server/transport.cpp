#include "server/transport.h"

#include "server/connection.h"
// After the line above, which includes what Asio forgets.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/machine.h"

namespace puna::server {
namespace {

using ErrorCode = boost::system::error_code;
using Protocol = asio::generic::stream_protocol;
using Tcp = asio::ip::tcp;

std::optional<asio::ssl::context> load_certificate(const TransportOptions& options) {
  if (options.certificate_file.empty() != options.key_file.empty())
    fail_usage("HTTPS needs both --ssl-cert-file and --ssl-key-file");
  if (options.key_file.empty()) return std::nullopt;
  asio::ssl::context context(asio::ssl::context::tls_server);
  context.set_options(asio::ssl::context::default_workarounds | asio::ssl::context::no_tlsv1 |
                      asio::ssl::context::no_tlsv1_1);
  ErrorCode error;
  context.use_certificate_chain_file(options.certificate_file, error);
  if (error) fail("cannot read a PEM certificate from {}: {}", options.certificate_file.string(), error.message());
  context.use_private_key_file(options.key_file, asio::ssl::context::pem, error);
  if (error) fail("cannot read the certificate's PEM key from {}: {}", options.key_file.string(), error.message());
  return context;
}

}  // namespace

class Transport::State {
 public:
  State(const TransportOptions& options, Responder& responder)
      : tls_(load_certificate(options)),
        workers_(options.workers),
        site_{.options = options,
              .responder = responder,
              .workers = workers_,
              .tls = tls_ ? &*tls_ : nullptr,
              .link_closed = [this] { end_if_done(); }} {
    allow_many_files();
    try {
      is_unix() ? listen_on_file() : listen_on_port();
    } catch (const boost::system::system_error& error) {
      fail("cannot listen on {}: {}", is_unix() ? options.host : fmt::format("{}:{}", options.host, options.port),
           error.code().message());
    }
    accept();
    thread_ = std::thread([this] { run(); });
  }

  ~State() {
    if (!thread_.joinable()) return;
    asio::post(context_, [this] { stop(false); });
    join();
  }

  void wait_for_signal(const std::function<void()>& ready) {
    asio::post(context_, [this, ready] {
      signals_.add(SIGINT);
      signals_.add(SIGTERM);
      await_signal();
      ready();
    });
    join();
  }

  std::string address;
  bool is_local = true;

 private:
  bool is_unix() const { return site_.options.host.ends_with(".sock"); }

  void listen_on_file() {
    const asio::local::stream_protocol::endpoint endpoint(site_.options.host);
    // A server that was killed leaves its socket behind, and nobody answers there.
    ErrorCode error;
    Socket(context_).connect(endpoint, error);
    if (error == asio::error::connection_refused && std::filesystem::is_socket(site_.options.host))
      std::filesystem::remove(site_.options.host);
    acceptor_.open(endpoint.protocol());
    acceptor_.bind(endpoint);
    acceptor_.listen();
    address = "unix:" + site_.options.host;
  }

  void listen_on_port() {
    const auto found =
        Tcp::resolver(context_).resolve(site_.options.host, std::to_string(site_.options.port), Tcp::resolver::passive);
    // Clients of "localhost" mostly try 127.0.0.1.
    const auto older =
        std::find_if(found.begin(), found.end(), [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    Tcp::endpoint endpoint = (older == found.end() ? found.begin() : older)->endpoint();
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(Socket::reuse_address(true));
    acceptor_.set_option(asio::detail::socket_option::boolean<SOL_SOCKET, SO_REUSEPORT>(site_.options.shares_port));
    acceptor_.bind(endpoint);
    acceptor_.listen();
    std::memcpy(endpoint.data(), acceptor_.local_endpoint().data(), endpoint.size());
    const std::string host = endpoint.address().to_string();
    address = fmt::format("{}://{}:{}", tls_ ? "https" : "http", endpoint.address().is_v6() ? "[" + host + "]" : host,
                          endpoint.port());
    is_local = endpoint.address().is_loopback();
  }

  void accept() {
    acceptor_.async_accept(context_, [this](ErrorCode error, Socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {
        // Most likely there are no more file descriptors, and the clients must wait until some close.
        timer_.expires_after(std::chrono::milliseconds(100));
        return timer_.async_wait([this](ErrorCode /*error*/) { accept(); });
      }
      accept();
      socket.set_option(Tcp::no_delay(true), error);
      start_connection(site_, std::move(socket));
    });
  }

  void await_signal() {
    signals_.async_wait([this](ErrorCode error, int /*signal*/) {
      if (error) return;
      await_signal();
      stop(acceptor_.is_open());
    });
  }

  void stop(bool is_gentle) {
    ErrorCode ignored;
    std::error_code also_ignored;
    if (is_unix() && acceptor_.is_open()) std::filesystem::remove(site_.options.host, also_ignored);
    acceptor_.close(ignored);
    for (const std::shared_ptr<Link>& link : std::vector(site_.links.begin(), site_.links.end())) link->stop(is_gentle);
    end_if_done();
    if (site_.links.empty()) return;
    log::info("stopping after the {} requests in progress; a second signal stops at once", site_.links.size());
    timer_.expires_after(ticks(site_.options.grace));
    timer_.async_wait([this](ErrorCode error) {
      if (!error) stop(false);
    });
  }

  void end_if_done() {
    if (!acceptor_.is_open() && site_.links.empty()) context_.stop();
  }

  void run() {
    while (!context_.stopped()) {
      try {
        context_.run();
      } catch (const std::exception& error) {
        log::write(log::Level::error, error.what());
      }
    }
  }

  void join() {
    thread_.join();
    // A worker may be busy for a while yet, and a further signal should then end the process.
    signals_.clear();
    workers_.stop();
    workers_.join();
  }

  std::optional<asio::ssl::context> tls_;
  asio::io_context context_;
  asio::thread_pool workers_;
  Site site_;
  asio::basic_socket_acceptor<Protocol> acceptor_{context_};
  asio::signal_set signals_{context_};
  asio::steady_timer timer_{context_};
  std::thread thread_;
};

Transport::Transport(const TransportOptions& options, Responder& responder)
    : state_(std::make_unique<State>(options, responder)) {}
Transport::~Transport() = default;

const std::string& Transport::address() const { return state_->address; }
bool Transport::is_local() const { return state_->is_local; }
void Transport::wait_for_signal(const std::function<void()>& ready) { state_->wait_for_signal(ready); }

}  // namespace puna::server
