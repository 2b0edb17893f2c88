#include "runtime/session.h"

#include <algorithm>

#include "runtime/reply.h"

namespace puna {

using Clock = std::chrono::steady_clock;

Session::Session(LoadedModel& model) : model_(&model), sequence_(model.decoder(), model.snapshots()) {}

std::span<const float> Session::read(const Prompt& prompt, const Listener& listener, ReplySummary& summary) {
  const std::span<const Token> tokens = prompt.tokens;
  // The last token is always computed, for its logits.
  const size_t last = tokens.size() - 1;
  sequence_.rewind_to(tokens.first(last));
  summary.cached_tokens = sequence_.tokens().size();
  const size_t snapshot_at = model_->snapshots() > 0 ? std::min(prompt.snapshot_at.value_or(last), last) : 0;

  std::span<const float> logits;
  for (size_t done = summary.cached_tokens; done < tokens.size(); done = sequence_.tokens().size()) {
    if (done == snapshot_at) sequence_.take_snapshot();
    if (!listener(PromptProgress{tokens.size(), summary.cached_tokens, done})) return {};
    const size_t end =
        std::min(done + model_->decoder().limits().batch_tokens, done < snapshot_at ? snapshot_at : tokens.size());
    logits = sequence_.append(tokens.subspan(done, end - done), end == tokens.size() ? Wanted::last : Wanted::none);
    summary.prompt_tokens += end - done;
  }
  return logits;
}

std::span<const float> Session::shift(Token next, size_t keep, const Listener& listener, ReplySummary& summary) {
  Prompt shorter{.tokens = {sequence_.tokens().begin(), sequence_.tokens().end()}};
  const size_t length = shorter.tokens.size();
  // Attention leans on the start token, and keeping nearly everything would make each token a new prompt.
  keep = std::min(std::max(keep, model_->tokenizer().special().prefix.size()), length * 3 / 4);
  const size_t dropped = (length - keep + 1) / 2;
  const auto first = shorter.tokens.begin() + static_cast<ptrdiff_t>(keep);
  shorter.tokens.erase(first, first + static_cast<ptrdiff_t>(dropped));
  shorter.tokens.push_back(next);
  shorter.snapshot_at = keep;
  summary.shifted_tokens += dropped;
  ReplySummary uncounted;
  return read(shorter, listener, uncounted);
}

ReplySummary Session::generate(const Prompt& prompt, const ReplyOptions& options, const Listener& listener) {
  Reply reply(*model_, prompt, options);
  ReplySummary summary{.seed = reply.seed()};
  const Clock::time_point start = Clock::now();
  std::span<const float> logits = read(prompt, listener, summary);
  const Clock::time_point first_token = Clock::now();

  while (!logits.empty() && !reply.stop_reason()) {
    const ReplyEvent event = reply.next(logits);
    if (!listener(event) || reply.stop_reason()) break;
    const Token token = std::get<ReplyPiece>(event).token;
    logits = sequence_.tokens().size() < model_->context()
                 ? sequence_.append({&token, 1}, Wanted::last)
                 : shift(token, options.shift_keeping.value_or(0), listener, summary);
  }
  summary.reason = reply.stop_reason().value_or(StopReason::cancelled);
  summary.stop_string = reply.stop_string();
  summary.generated_tokens = reply.length();
  summary.prompt_time = first_token - start;
  summary.generation_time = Clock::now() - first_token;
  return summary;
}

}  // namespace puna
