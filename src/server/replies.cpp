#include "server/replies.h"

#include <random>

#include "base/log.h"
#include "runtime/generate.h"

namespace puna::server {
namespace {

/// Each choice keeps copies of its prompt.
constexpr size_t most_order_tokens = size_t{1} << 24;

constexpr size_t most_kept_scores = size_t{1} << 22;

std::string random_id() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}", source(), source(), source());
}

}  // namespace

void require_generation(const Call& call) {
  if (!call.service.model().can_generate())
    throw ApiError(501, "the model only embeds or ranks text, and cannot generate");
}

Replies::Replies(const Call& call, Order order)
    : service_(call.service),
      exchange_(call.exchange),
      dialect_(call.dialect),
      order_(std::move(order)),
      id_(random_id()) {
  require_generation(call);
  // Stop strings and biases are copied too, and weigh about as much as a few tokens each.
  size_t settings = 2 * order_.options.sampling.logit_bias.size();
  for (const std::string& stop : order_.options.stops) settings += stop.size();
  size_t tokens = settings * order_.prompts.size() * order_.choices_each;
  for (const Prompt& prompt : order_.prompts)
    tokens += std::min(prompt.tokens.size(), service_.model().context()) * order_.choices_each;
  if (order_.prompts.size() * order_.choices_each > most_choices || tokens > most_order_tokens) {
    throw ApiError(400,
                   fmt::format("n: a request may ask for {} replies, to {} prompt tokens, stop bytes and biases in all",
                               most_choices, most_order_tokens),
                   "n");
  }
  for (size_t index = 0; index < order_.prompts.size() * order_.choices_each; ++index) {
    choices_.push_back({.index = index, .prompt = &order_.prompts[index / order_.choices_each]});
  }
}

std::vector<Job> Replies::make_jobs(const std::shared_ptr<Replies>& self) {
  std::vector<Job> jobs;
  for (Choice& choice : choices_) {
    ReplyOptions options = order_.options;
    options.choice = choice.index % order_.choices_each;
    // The later choices share the first one's prompt, even where the cache is not to be used.
    options.job.reuses_cache |= options.choice > 0;
    // The engine's thread only hands events over. They are written on the transport's.
    const auto send = [self, &choice](ReplyEvent event) {
      self->exchange_->post([self, &choice, event = std::move(event)] {
        std::visit([&](const auto& kind) { self->take(choice, kind); }, event);
      });
    };
    try {
      jobs.push_back(generation_job(service_.model(), *choice.prompt, options, send));
    } catch (const ContextError& error) {
      throw ApiError::past_context(error.tokens, service_.model().context(), order_.source);
    }
  }
  return jobs;
}

void Replies::start(const std::shared_ptr<Replies>& replies) {
  Replies& self = *replies;
  self.ticket_ = self.service_.take_ticket();
  std::vector<Job> jobs = self.make_jobs(replies);
  if (self.order_.streams)
    self.exchange_->open_stream(self.dialect_ == Dialect::ollama ? Stream::lines : Stream::events);
  self.service_.submit(std::move(jobs), self.control_, *self.exchange_);
}

void Replies::take(Choice& choice, const PromptProgress& event) {
  choice.summary.usage.cached_tokens = event.cached;
  choice.summary.usage.prompt_tokens = event.total - event.cached;
  const bool is_first = !std::exchange(choice.has_started, true);
  if (is_first) choice.started = std::chrono::steady_clock::now();
  if (!order_.streams) return;
  if (is_first) exchange_->write(open(choice));
  if (!order_.shows_progress) return;
  const auto time =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - choice.started);
  exchange_->write(progress(
      choice,
      Json::object(
          {{"total", event.total}, {"cache", event.cached}, {"processed", event.done}, {"time_ms", time.count()}})));
}

void Replies::abandon(const std::exception_ptr& failure) {
  if (failure_) return;
  failure_ = failure;
  control_->is_cancelled = true;
  service_.engine().wake();
}

void Replies::keep(std::vector<LogProbabilities>& list, const LogProbabilities& scores) {
  kept_scores_ += 1 + scores.top.size();
  if (kept_scores_ <= most_kept_scores) return list.push_back(scores);
  const std::string message = fmt::format(
      "the answer would hold more than {} log-probabilities; ask for fewer, or for a stream", most_kept_scores);
  abandon(std::make_exception_ptr(ApiError(400, message)));
}

void Replies::take(Choice& choice, const ReplyPiece& event) {
  if (failure_) return;
  choice.text += event.text;
  choice.reasoning += event.reasoning;
  for (const CallPiece& piece : event.calls) {
    CallPiece& call =
        piece.name.empty() ? choice.calls.back() : choice.calls.emplace_back(CallPiece{piece.index, piece.name});
    call.arguments += piece.arguments;
    call.ending = piece.ending;
    // A stream has sent the start of the call, and cannot take that back.
    if (piece.ending != CallPiece::Ending::broken || order_.streams) continue;
    choice.calls.pop_back();
    choice.text += piece.text;
  }
  choice.tokens.push_back(event.token);
  if (!event.reasoning.empty()) choice.reasoning_tokens = choice.tokens.size();
  choice.summary.usage = event.usage;
  if (event.log_probabilities && (!order_.streams || order_.keeps_scores))
    keep(choice.scores, *event.log_probabilities);
  if (order_.streams) exchange_->write(piece(choice, event));
}

void Replies::take(Choice& choice, const ReplySummary& event) {
  choice.summary = event;
  service_.metrics().record(event.usage);
  log::info("reply {}{}: {}", id_, event.reason == StopReason::cancelled ? " stopped" : "",
            describe_speed(event.usage));
  if (event.end.failure) abandon(event.end.failure);
  if (order_.streams && !control_->is_cancelled) exchange_->write(finish(choice));
  if (++finished_ == choices_.size()) end();
}

void Replies::end() {
  ticket_.reset();
  if (control_->is_cancelled && !failure_) return;
  if (order_.streams) {
    exchange_->write(failure_ ? fail_stream(ApiError::from(failure_, 500)) : close());
    return exchange_->close_stream();
  }
  answer_later(exchange_, dialect_, [self = shared_from_this()] {
    if (self->failure_) std::rethrow_exception(self->failure_);
    return self->whole();
  });
}

Usage Replies::total_usage() const {
  Usage total;
  for (const Choice& choice : choices_) {
    total.generated_tokens += choice.summary.usage.generated_tokens;
    if (choice.index % order_.choices_each > 0) continue;
    total.cached_tokens += choice.summary.usage.cached_tokens;
    total.prompt_tokens += choice.summary.usage.prompt_tokens;
  }
  return total;
}

}  // namespace puna::server
