#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "server/service.h"

namespace puna::server {

inline constexpr size_t most_choices = 1024;

/// What a request wants generated, in whichever dialect it came.
struct Order {
  std::vector<Prompt> prompts;
  std::string source;  // the name of their field
  size_t choices_each = 1;
  ReplyOptions options;
  bool streams = false;
  bool shows_progress = false;
  bool keeps_scores = false;  // also of a stream
  bool shows_usage = false;
  bool times_each_token = false;
};

/// One reply, as far as it has come.
struct Choice {
  size_t index = 0;
  const Prompt* prompt = nullptr;
  bool has_started = false;
  std::chrono::steady_clock::time_point started;
  std::string text;
  std::string reasoning;
  std::vector<CallPiece> calls;  // each with all its arguments so far
  std::vector<Token> tokens;
  size_t reasoning_tokens = 0;
  std::vector<LogProbabilities> scores;         // of those tokens, on request
  std::vector<LogProbabilities> prompt_scores;  // of the prompt's, but the first
  ReplySummary summary;                         // until the end, only its usage

  bool waits_for_tools() const { return !calls.empty() && !is_unfinished(); }
  /// Whether it was cut off by a limit.
  bool is_unfinished() const {
    return summary.reason != StopReason::end_token && summary.reason != StopReason::stop_string;
  }
};

/// Gathers the events of an order's replies. A dialect says how they are written, whole or as a stream.
class Replies : public std::enable_shared_from_this<Replies> {
 public:
  Replies(const Call& call, Order order);
  virtual ~Replies() = default;

  /// Fails if a prompt is not valid or the queue is full. Otherwise the answer follows.
  static void start(const std::shared_ptr<Replies>& replies);

 protected:
  virtual Json whole() const = 0;
  // Each gives the events to send, after the choice has been brought up to date.
  virtual std::string open(const Choice& /*choice*/) { return ""; }
  virtual std::string progress(const Choice& /*choice*/, const Json& /*figures*/) { return ""; }
  virtual std::string piece(const Choice& choice, const ReplyPiece& piece) = 0;
  virtual std::string finish(const Choice& choice) = 0;
  virtual std::string close() { return ""; }
  virtual std::string fail_stream(const ApiError& error) { return error.last_event(dialect_); }

  const Order& order() const { return order_; }
  const std::vector<Choice>& choices() const { return choices_; }
  const Service& service() const { return service_; }
  const Tokenizer& tokenizer() const { return service_.model().tokenizer(); }
  /// Random, and the same throughout the answer.
  std::string id(std::string_view prefix) const { return std::string(prefix) + id_; }
  std::string call_id(std::string_view prefix, const Choice& choice, const CallPiece& call) const {
    return fmt::format("{}_{}_{}", id(prefix), choice.index, call.index);
  }
  int64_t created() const { return created_; }
  /// Each prompt counts once.
  Usage total_usage() const;

 private:
  std::vector<Job> make_jobs(const std::shared_ptr<Replies>& self);
  void take(Choice& choice, const PromptProgress& event);
  void take(Choice& choice, const PromptScore& event) { keep(choice.prompt_scores, event.log_probabilities); }
  void take(Choice& choice, const ReplyPiece& event);
  void take(Choice& choice, const ReplySummary& event);
  void keep(std::vector<LogProbabilities>& list, const LogProbabilities& scores);
  void abandon(const std::exception_ptr& failure);
  void end();

  Service& service_;
  std::shared_ptr<Exchange> exchange_;
  Dialect dialect_;
  Order order_;
  std::string id_;
  int64_t created_ = unix_time();
  std::vector<Choice> choices_;
  size_t finished_ = 0;
  size_t kept_scores_ = 0;
  std::exception_ptr failure_;
  std::shared_ptr<JobControl> control_ = std::make_shared<JobControl>();
  Service::Ticket ticket_;
};

/// Fails with 501 for a model that only embeds.
void require_generation(const Call& call);

}  // namespace puna::server
