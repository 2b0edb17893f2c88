#include "runtime/generate.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/reply.h"

namespace puna {
namespace {

using Clock = std::chrono::steady_clock;

class Generation final : public Listener {
 public:
  Generation(const LoadedModel& model, const Prompt& prompt, const ReplyOptions& options,
             std::function<void(ReplyEvent)> send)
      : reply_(model, prompt, options),
        last_(prompt.tokens.size() - 1),
        scored_(options.scores_prompt ? prompt.tokens : std::vector<Token>()),
        top_count_(options.top_log_probabilities.value_or(0)),
        send_(std::move(send)) {}

  void report(const PromptProgress& progress) override {
    const Clock::time_point now = Clock::now();
    if (!started_) usage_.queue_time = started_.emplace(now) - created_;
    usage_.cached_tokens = progress.cached;
    usage_.prompt_tokens = progress.done - progress.cached;
    usage_.prompt_time = now - *started_;
    send_(progress);
  }

  std::optional<Token> accept(size_t index, std::span<const float> logits) override {
    if (reply_.length() == 0 && index < last_) {
      send_(PromptScore{log_probabilities(logits, scored_[index + 1], top_count_)});
      return std::nullopt;
    }
    return accept_largest({}, logits);
  }

  size_t largest_needed() override { return reply_.largest_needed(); }
  std::vector<Token> foresee() override { return reply_.foresee(); }
  size_t count_possible(std::span<const Token> drafts) override { return reply_.count_possible(drafts); }
  std::optional<Guess> guess(std::span<const Token> drafts, std::span<const float> logits) override {
    return reply_.guess(drafts, logits);
  }

  std::optional<Token> accept_largest(std::span<const Token> tokens, std::span<const float> logits) override {
    is_read_ = true;
    if (reply_.stop_reason()) return std::nullopt;
    if (reply_.length() > 0) usage_.generation_time = Clock::now() - *started_ - usage_.prompt_time;
    ReplyPiece piece = reply_.next(logits, usage_.generation_time, tokens);
    usage_.generated_tokens = reply_.length();
    piece.usage = usage_;
    const Token token = piece.token;
    send_(std::move(piece));
    return reply_.stop_reason() ? std::nullopt : std::optional(token);
  }

  void end(const JobEnd& end) override {
    const StopReason reason = is_read_ ? reply_.stop_reason().value_or(StopReason::cancelled) : StopReason::cancelled;
    usage_.drafted_tokens = end.drafted_tokens;
    usage_.accepted_tokens = end.accepted_tokens;
    send_(ReplySummary{reason, reply_.stop_string(), reply_.seed(), usage_, end});
  }

 private:
  Reply reply_;
  size_t last_;                // the index of the prompt's last token
  std::vector<Token> scored_;  // the prompt, if it is to be scored
  size_t top_count_;
  std::function<void(ReplyEvent)> send_;
  Clock::time_point created_ = Clock::now();
  std::optional<Clock::time_point> started_;
  Usage usage_;
  bool is_read_ = false;
};

/// A prompt is the source. What follows the reply's start token, if it has that, is already part of the reply.
Prompt as_source(const LoadedModel& model, Prompt prompt, Token start) {
  std::vector<Token>& tokens = prompt.tokens;
  const size_t length = model.decoder().source_length(tokens);
  if (length == 0) fail("the prompt is empty");
  if (length == tokens.size()) tokens.push_back(start);
  prompt.is_continued = length + 1 < tokens.size();
  const std::vector<Token>& ending = model.tokenizer().special().suffix;
  if (!std::ranges::equal(std::span(tokens).first(length).last(std::min(length, ending.size())), ending))
    tokens.insert(tokens.begin() + static_cast<ptrdiff_t>(length), ending.begin(), ending.end());
  return prompt;
}

Job make_job(const LoadedModel& model, const Prompt& prompt, const ReplyOptions& options,
             std::function<void(ReplyEvent)> send) {
  Job job{.tokens = prompt.tokens,
          .wanted = options.scores_prompt ? Wanted::all : Wanted::last,
          .images = prompt.images,
          .snapshot_at = prompt.snapshot_at,
          .options = options.job,
          .listener = std::make_shared<Generation>(model, prompt, options, std::move(send))};
  // Attention leans on the start token.
  if (auto& keep = job.options.shift_keeping) keep = std::max(*keep, model.tokenizer().special().prefix.size());
  return job;
}

}  // namespace

Job generation_job(const LoadedModel& model, const Prompt& prompt, const ReplyOptions& options,
                   std::function<void(ReplyEvent)> send) {
  const std::optional<Token> start = model.decoder().reply_start();
  if (!start) return make_job(model, prompt, options, std::move(send));
  if (options.scores_prompt) fail("a model with an encoder gives no probabilities for its prompt");
  ReplyOptions unshifted = options;
  unshifted.job.shift_keeping.reset();
  return make_job(model, as_source(model, prompt, *start), unshifted, std::move(send));
}

ReplySummary generate(LoadedModel& model, const Prompt& prompt, const ReplyOptions& options,
                      const std::function<bool(const ReplyEvent&)>& listener) {
  const auto control = std::make_shared<JobControl>();
  ReplySummary summary;
  Job job = generation_job(model, prompt, options, [&](const ReplyEvent& event) {
    if (const auto* last = std::get_if<ReplySummary>(&event)) {
      summary = *last;
    } else if (!listener(event)) {
      control->is_cancelled = true;
    }
  });
  job.control = control;
  model.scheduler().submit(std::move(job));
  model.scheduler().run_until_idle();
  if (summary.end.failure) std::rethrow_exception(summary.end.failure);
  return summary;
}

}  // namespace puna
