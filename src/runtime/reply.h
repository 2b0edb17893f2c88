#pragma once

#include <optional>
#include <span>

#include "chat/reasoning.h"
#include "runtime/generation.h"
#include "runtime/indentation_limit.h"
#include "runtime/loaded_model.h"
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
  size_t largest_needed() const {
    return options_.top_log_probabilities || is_padded_ ? SIZE_MAX : sampler_.largest_needed();
  }

  /// Empty while the reply goes on.
  std::optional<StopReason> stop_reason() const { return stop_reason_; }
  std::string stop_string() const { return stops_.found().value_or(""); }
  size_t length() const { return length_; }
  uint64_t seed() const { return sampler_.seed(); }

 private:
  std::optional<StopReason> reached_limit() const;
  std::string spell(Token token);
  void route(std::string text, ReplyPiece& piece);

  const Tokenizer* tokenizer_;
  size_t vocabulary_size_;
  bool is_padded_;  // the model has more logits than that
  Sampler sampler_;
  TextStream text_;
  StopMatcher stops_;
  ReasoningSplitter reasoning_;
  IndentationLimit indentation_;
  ReplyOptions options_;
  std::optional<size_t> room_;  // in the context
  size_t length_ = 0;
  std::optional<StopReason> stop_reason_;
};

}  // namespace puna
