#include "server/connection.h"

#include <boost/asio/dispatch.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"

namespace puna::server {
namespace {

namespace http = boost::beast::http;
using ErrorCode = boost::system::error_code;

constexpr size_t most_header_bytes = size_t{64} << 10;
constexpr size_t most_body_bytes = size_t{64} << 20;
constexpr size_t most_bytes_of_all_bodies = size_t{1} << 30;
/// With more than this unsent, a client is behind.
constexpr size_t most_unsent_bytes = size_t{64} << 10;
/// Closing with input unread would reset the connection, and the client might lose the answer that says why.
constexpr Seconds linger_time{5};

template <typename Text>
std::string to_string(const Text& text) {
  return {text.data(), text.size()};
}

/// It is always reading, so that it sees at once when the client has gone.
class Connection final : public Link, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, Socket socket)
      : site_(site),
        socket_(std::move(socket)),
        deadline_(socket_.get_executor()),
        heartbeat_(socket_.get_executor()) {}

  void start() {
    await_request();
    if (site_.tls == nullptr) return read();
    tls_.emplace(socket_, *site_.tls).async_handshake(asio::ssl::stream_base::server, then(&Connection::on_handshake));
  }

  void stop(bool is_gentle) override {
    is_stopping_ = true;
    if (state_ == State::answering && stream_ == Stream::notices) close_stream();
    if (!is_gentle || state_ == State::lingering || (state_ == State::reading && !parser_->got_some())) close();
  }

 private:
  class Answer;
  enum class State : uint8_t { reading, answering, flushing, lingering, closed };
  using Timer = asio::basic_waitable_timer<std::chrono::steady_clock, asio::wait_traits<std::chrono::steady_clock>,
                                           Socket::executor_type>;

  /// Every operation ends in a handler of this one type, which keeps the TLS templates few.
  struct Handler {
    std::shared_ptr<Connection> self;
    void (Connection::*method)(ErrorCode, size_t);

    void operator()(ErrorCode error, size_t size = 0) const {
      if (self->state_ != State::closed) ((*self).*method)(error, size);
    }
  };
  Handler then(void (Connection::*method)(ErrorCode, size_t)) { return {shared_from_this(), method}; }

  void on_handshake(ErrorCode error, size_t /*size*/) { error ? close() : read(); }

  void set_deadline(Seconds time) {
    deadline_.expires_after(ticks(time));
    deadline_.async_wait(then(&Connection::on_deadline));
  }

  void on_deadline(ErrorCode error, size_t /*size*/) {
    if (error || deadline_.expiry() > Timer::clock_type::now()) return;
    if (state_ != State::reading || !parser_->got_some()) return close();
    refuse(408, fmt::format("the request did not arrive within {} seconds", site_.options.timeout.count()));
  }

  void close() {
    if (std::exchange(state_, State::closed) == State::closed) return;
    ErrorCode ignored;
    socket_.close(ignored);
    deadline_.cancel();
    heartbeat_.cancel();
    is_gone_ = true;
    set_flow(Flow::gone);
    end_exchange();
    site_.links.erase(shared_from_this());
    site_.link_closed();
  }

  // Reading.

  void await_request() {
    state_ = State::reading;
    parser_.emplace();
    parser_->header_limit(most_header_bytes);
    parser_->body_limit(most_body_bytes);
    request_ = {};
    headers_.clear();
    stream_ = Stream::events;
    keeps_alive_ = false;
    set_deadline(site_.options.timeout);
  }

  void read() {
    // A client may send its next requests early, but only so many.
    if (is_reading_ || state_ == State::closed || input_.size() > 2 * most_header_bytes) return;
    is_reading_ = true;
    if (tls_) return tls_->async_read_some(asio::buffer(received_), then(&Connection::on_read));
    socket_.async_read_some(asio::buffer(received_), then(&Connection::on_read));
  }

  void on_read(ErrorCode error, size_t size) {
    is_reading_ = false;
    if (error) return close();
    if (state_ == State::reading && input_.empty() && !parser_->got_some()) set_deadline(site_.options.timeout);
    if (state_ == State::reading || keeps_alive_) input_.append(received_.data(), size);
    parse();
    read();
  }

  void parse() {
    size_t used = 0;
    for (ErrorCode error; state_ == State::reading && used < input_.size() && !error;) {
      used += parser_->put(asio::buffer(input_) + used, error);
      *site_.body_bytes += parser_->get().body().size() - std::exchange(body_bytes_, parser_->get().body().size());
      if (error == http::error::need_more && input_.size() - used > most_header_bytes)
        error = http::error::header_limit;
      if (error && error != http::error::need_more) {
        reject(error);
      } else if (*site_.body_bytes > most_bytes_of_all_bodies && body_bytes_ > 0) {
        refuse(503, "the server holds too many large requests");
      } else if (parser_->is_header_done()) {
        if (request_.method.empty()) on_head();
        if (state_ == State::reading && parser_->is_done()) on_request();
      }
    }
    input_.erase(0, used);
  }

  void copy_head() {
    const auto& head = parser_->get();
    request_ = {.method = to_string(head.method_string()), .target = to_string(head.target())};
    for (const auto& field : head)
      request_.headers.emplace_back(lower_case(to_string(field.name_string())), to_string(field.value()));
    headers_ = site_.responder.headers_for(request_);
  }

  void reject(ErrorCode error) {
    if (!parser_->get().target().empty()) copy_head();
    if (error == http::error::body_limit)
      return refuse(413, fmt::format("the body is larger than {}", format_bytes(most_body_bytes)));
    if (error == http::error::header_limit)
      return refuse(431, fmt::format("the headers are larger than {}", format_bytes(most_header_bytes)));
    refuse(400, "the request is not valid HTTP: " + error.message());
  }

  void on_head() {
    copy_head();
    // The parser's own limit misses a length that it is told before the body starts.
    if (parser_->content_length().value_or(0) > most_body_bytes) return reject(http::error::body_limit);
    if (std::optional<Response> answer = site_.responder.screen(request_)) {
      keeps_alive_ = parser_->is_done() && parser_->keep_alive();
      return send(std::move(*answer));
    }
    if (lower_case(request_.header("expect").value_or("")) == "100-continue") put("HTTP/1.1 100 Continue\r\n\r\n");
  }

  void on_request();

  // Writing.

  void refuse(int status, const std::string& message) { send(site_.responder.refusal(request_, status, message)); }

  std::string head(int status, std::string_view content_type, const Headers& own) {
    log::debug("{} {}: {}", quote(request_.method), quote(request_.target), status);
    keeps_alive_ = keeps_alive_ && !is_stopping_;
    std::string text = fmt::format("HTTP/1.1 {} {}\r\nServer: puna\r\nContent-Type: {}\r\nConnection: {}\r\n", status,
                                   to_string(http::obsolete_reason(http::int_to_status(status))), content_type,
                                   keeps_alive_ ? "keep-alive" : "close");
    for (const Headers* headers : {&std::as_const(headers_), &own}) {
      for (const auto& [name, value] : *headers) text += fmt::format("{}: {}\r\n", name, value);
    }
    return text + "\r\n";
  }

  void send(Response response) {
    response.headers.emplace_back("Content-Length", std::to_string(response.body.size()));
    state_ = State::flushing;
    put(head(response.status, response.content_type, response.headers) +
        (request_.method == "HEAD" ? "" : response.body));
  }

  void open_stream(Stream kind) {
    stream_ = kind;
    is_chunked_ = parser_->get().version() > 10;
    keeps_alive_ = keeps_alive_ && is_chunked_;
    // The second keeps nginx from holding events back.
    Headers headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
    if (is_chunked_) headers.emplace_back("Transfer-Encoding", "chunked");
    put(head(200, kind == Stream::lines ? "application/x-ndjson" : "text/event-stream; charset=utf-8", headers));
    await_heartbeat();
  }

  void write(const std::string& text) {
    if (text.empty()) return;
    put(is_chunked_ ? fmt::format("{:x}\r\n{}\r\n", text.size(), text) : text);
    if (unsent_.size() > most_unsent_bytes) set_flow(Flow::behind);
    await_heartbeat();
  }

  void close_stream() {
    state_ = State::flushing;
    heartbeat_.cancel();
    put(is_chunked_ ? "0\r\n\r\n" : "");
  }

  void await_heartbeat() {
    // Readers of JSON lines take no comments, and no blank lines either.
    if (stream_ == Stream::lines) return;
    heartbeat_.expires_after(ticks(site_.options.heartbeat));
    heartbeat_.async_wait(then(&Connection::on_heartbeat));
  }

  void on_heartbeat(ErrorCode error, size_t /*size*/) {
    if (!error && state_ == State::answering && heartbeat_.expiry() <= Timer::clock_type::now()) write(": ping\n\n");
  }

  void put(const std::string& bytes) {
    unsent_ += bytes;
    if (!is_writing_) write_some();
  }

  void write_some() {
    if (sent_ == sending_.size()) {
      sending_ = std::exchange(unsent_, {});
      sent_ = 0;
      set_flow(Flow::reading);
    }
    is_writing_ = true;
    if (state_ != State::reading) set_deadline(site_.options.timeout);
    const asio::const_buffer rest = asio::buffer(sending_) + sent_;
    if (tls_) return tls_->async_write_some(rest, then(&Connection::on_write));
    socket_.async_write_some(rest, then(&Connection::on_write));
  }

  void on_write(ErrorCode error, size_t size) {
    is_writing_ = false;
    if (error) return close();
    sent_ += size;
    if (sent_ < sending_.size() || !unsent_.empty()) return write_some();
    sending_ = std::string();
    sent_ = 0;
    if (state_ == State::answering) deadline_.expires_at(Timer::time_point::max());
    if (state_ != State::flushing) return;
    end_exchange();
    if (keeps_alive_ && !is_stopping_) {
      await_request();
      parse();
    } else {
      linger();
    }
    read();
  }

  void linger() {
    if (is_stopping_ && parser_->is_done()) return close();
    state_ = State::lingering;
    keeps_alive_ = false;
    input_.clear();
    ErrorCode ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
    set_deadline(linger_time);
  }

  void set_flow(Flow flow) {
    if (std::exchange(flow_, flow) != flow && watcher_) watcher_(flow);
  }

  void end_exchange() {
    ++exchanges_;
    watcher_ = nullptr;
    *site_.body_bytes -= std::exchange(body_bytes_, 0);
  }

  Site& site_;
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  Timer deadline_;
  Timer heartbeat_;
  State state_ = State::reading;
  bool is_stopping_ = false;
  std::atomic<bool> is_gone_ = false;  // for the workers to see

  std::array<char, 16384> received_;
  bool is_reading_ = false;
  std::string input_;
  std::optional<http::request_parser<http::string_body>> parser_;
  Request request_;  // without its body
  size_t body_bytes_ = 0;

  uint64_t exchanges_ = 0;  // that are over
  Headers headers_;
  bool keeps_alive_ = false;
  Stream stream_ = Stream::events;
  bool is_chunked_ = false;
  bool is_writing_ = false;
  std::string sending_;
  size_t sent_ = 0;
  std::string unsent_;
  Flow flow_ = Flow::reading;
  std::function<void(Flow)> watcher_;
};

/// Brings calls from any thread to the connection's own, and drops those that come too late.
class Connection::Answer final : public Exchange {
 public:
  explicit Answer(Connection& connection)
      : connection_(connection.shared_from_this()),
        executor_(connection.socket_.get_executor()),
        number_(connection.exchanges_),
        all_body_bytes_(connection.site_.body_bytes),
        body_bytes_(std::exchange(connection.body_bytes_, 0)) {}
  /// A body counts until nothing works on it, even if its client has gone.
  ~Answer() override { *all_body_bytes_ -= body_bytes_; }

  void send(Response response) override {
    while_answering(
        [response = std::move(response)](Connection& connection) mutable { connection.send(std::move(response)); });
  }
  void open_stream(Stream kind) override {
    while_answering([kind](Connection& connection) { connection.open_stream(kind); });
  }
  void write(std::string text) override {
    while_answering([text = std::move(text)](Connection& connection) { connection.write(text); });
  }
  void close_stream() override { while_answering(&Connection::close_stream); }

  void watch(std::function<void(Flow)> changed) override {
    post([connection = connection_, number = number_, changed = std::move(changed)] {
      if (connection->exchanges_ != number) return changed(Flow::gone);
      connection->watcher_ = changed;
    });
  }

  void post(std::function<void()> action) override { asio::dispatch(executor_, std::move(action)); }

  void offload(std::function<void()> action) override {
    asio::post(connection_->site_.workers, [connection = connection_, action = std::move(action)] {
      if (!connection->is_gone_) action();
    });
  }

 private:
  void while_answering(std::function<void(Connection&)> action) {
    post([connection = connection_, number = number_, action = std::move(action)] {
      if (connection->exchanges_ == number && connection->state_ == State::answering) action(*connection);
    });
  }

  std::shared_ptr<Connection> connection_;
  Socket::executor_type executor_;
  uint64_t number_;
  std::shared_ptr<std::atomic<size_t>> all_body_bytes_;
  size_t body_bytes_;
};

void Connection::on_request() {
  state_ = State::answering;
  keeps_alive_ = parser_->keep_alive();
  if (!is_writing_) deadline_.expires_at(Timer::time_point::max());
  Request request = request_;
  request.body = std::exchange(parser_->get().body(), {});
  const auto answer = std::make_shared<Answer>(*this);
  if (request.method != "POST") return site_.responder.handle(std::move(request), answer);
  answer->offload([&responder = site_.responder, request = std::move(request), answer]() mutable {
    responder.handle(std::move(request), answer);
  });
}

}  // namespace

void start_connection(Site& site, Socket socket) {
  const auto connection = std::make_shared<Connection>(site, std::move(socket));
  site.links.insert(connection);
  connection->start();
}

}  // namespace puna::server
