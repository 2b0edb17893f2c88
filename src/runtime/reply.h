#pragma once

#include <optional>
#include <span>

#include "chat/reply_parser.h"
#include "runtime/generation.h"
#include "runtime/indentation_limit.h"
#include "runtime/loaded_model.h"
#include "runtime/steering.h"
#include "sampling/sampler.h"
#include "text/text_stream.h"

namespace puna {

/// Turns rows of logits into the pieces of one reply, and knows when it is over. It never runs the model.
class Reply {
 public:
  /// The model outlives it. Fails when the prompt is not valid or leaves no room in the context.
  Reply(const LoadedModel& model, const Prompt& prompt, const ReplyOptions& options);

  /// The last piece brings all the text that was held back.
  /// See Sampler::sample for `tokens`.
  ReplyPiece next(std::span<const float> logits, Seconds elapsed = {}, std::span<const Token> tokens = {});
  // See Listener.
  size_t largest_needed();
  std::vector<Token> foresee();
  size_t count_possible(std::span<const Token> drafts);
  std::optional<Guess> guess(std::span<const Token> drafts, std::span<const float> logits);

  /// Empty while the reply goes on.
  std::optional<StopReason> stop_reason() const { return stop_reason_; }
  std::string stop_string() const { return stops_.found().value_or(""); }
  size_t length() const { return length_; }
  uint64_t seed() const { return sampler_.seed(); }

 private:
  std::optional<StopReason> reached_limit() const;
  size_t most_drafts() const;
  ReplyPiece choose(std::span<const float> logits, std::span<const Token> tokens);
  void keep_budget();
  std::string spell(Token token);
  void route(std::string text, ReplyPiece& piece);

  const Tokenizer* tokenizer_;
  size_t vocabulary_size_;
  bool is_padded_;  // the model has more logits than that
  std::shared_ptr<const ReplyRules> rules_;
  Sampler sampler_;
  Steering steering_;
  TextStream text_;
  StopMatcher stops_;
  ReplyParser parser_;
  IndentationLimit indentation_;
  ReplyOptions options_;
  std::optional<size_t> room_;  // in the context
  size_t length_ = 0;
  size_t reasoning_length_ = 0;
  std::optional<StopReason> stop_reason_;
};

}  // namespace puna
