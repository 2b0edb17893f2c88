#include "speech/token_rules.h"

#include <algorithm>
#include <ranges>

#include "sampling/logits.h"
#include "text/unicode.h"

namespace puna::speech {
namespace {

constexpr Token latest_first_time = one_second / row_samples;

void ban(std::span<float> scores, Token first, Token end = INT32_MAX) {
  const size_t last = std::min(static_cast<size_t>(end), scores.size());
  if (const auto from = static_cast<size_t>(first); from < last)
    std::ranges::fill(scores.subspan(from, last - from), -INFINITY);
}

}  // namespace

float log_total(std::span<const float> logits) {
  const std::vector<size_t> best = find_largest(logits, 1);
  if (best.empty()) return -INFINITY;
  // Most tokens are further below the best than this, and all of those together are less than a thousandth of it.
  constexpr float negligible = 18;
  const float largest = logits[best[0]];
  float sum = 0;
  for (const size_t index : find_at_least(logits, largest - negligible)) sum += std::exp(logits[index] - largest);
  return largest + std::log(sum);
}

TokenRules::TokenRules(const Model& model, const Settings& settings) : model_(model) {
  if (settings.suppresses_symbols) banned_ = model.symbols;
  for (Token token = model.start; token < model.first_time; ++token) {
    if (token != model.turn || !settings.marks_turns) banned_.push_back(token);
  }
  std::vector<ByteRange> matches;
  for (Token token = 0; settings.suppressed && model.is_text(token); ++token) {
    settings.suppressed->find_all(to_valid_utf8(model.tokenizer.bytes(token)), matches);
    if (!matches.empty()) banned_.push_back(token);
  }
}

void TokenRules::order_times(std::span<const Token> reply, std::span<float> scores) const {
  const Token first_time = model_.first_time;
  if (reply.empty()) {
    ban(scores, 0, first_time);
    return ban(scores, first_time + latest_first_time + 1);
  }
  const bool follows_time = model_.is_time(reply.back());
  const bool has_closed = follows_time && reply.size() > 1 && !model_.is_time(reply[reply.size() - 2]);
  if (follows_time) has_closed ? ban(scores, 0, model_.end) : ban(scores, first_time);
  // The next segment may start where the last one ended, but none is of no length.
  ban(scores, first_time, std::ranges::max(reply) + (has_closed ? 0 : 1));
  // The probability of a timestamp is spread over its neighbours, so all count together.
  const std::vector<size_t> best = find_largest(scores.first(static_cast<size_t>(first_time)), 1);
  if (!best.empty() && log_total(scores.subspan(static_cast<size_t>(first_time))) > scores[best[0]])
    ban(scores, 0, first_time);
}

void TokenRules::apply(std::span<const float> logits, std::span<const Token> reply, bool has_timestamps,
                       std::vector<float>& scores) const {
  require_numbers(logits);
  scores.assign(logits.begin(), logits.end());
  for (const Token token : banned_) scores[token] = -INFINITY;
  ban(scores, model_.first_time + (has_timestamps ? static_cast<Token>(model_.shape.source_rows) + 1 : 0));
  if (reply.empty()) {
    scores[model_.end] = -INFINITY;
    for (const Token token : model_.space) scores[token] = -INFINITY;
  }
  if (has_timestamps) order_times(reply, scores);
  const float total = log_total(scores);
  if (total == -INFINITY) {
    scores[model_.end] = 0;
    return;
  }
  for (float& score : scores) score -= total;
}

}  // namespace puna::speech
