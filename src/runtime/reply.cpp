#include "runtime/reply.h"

#include "base/error.h"

namespace puna {

Reply::Reply(const LoadedModel& model, const Prompt& prompt, const ReplyOptions& options)
    : tokenizer_(&model.tokenizer()),
      vocabulary_size_(model.sampler_vocabulary().size),
      sampler_(options.sampling, model.sampler_vocabulary(), prompt.tokens, options.choice),
      text_(model.tokenizer(), {.show_special = options.show_special, .continuation = prompt.is_continued}),
      stops_(options.stops),
      show_special_(options.show_special),
      top_log_probabilities_(options.top_log_probabilities),
      most_tokens_(options.most_tokens) {
  if (prompt.tokens.empty()) fail("the prompt is empty");
  if (prompt.tokens.size() >= model.context()) {
    fail("the prompt has {} tokens, which leaves no room for a reply in the context of {}; shorten it or raise -c",
         prompt.tokens.size(), model.context());
  }
  if (!options.shift_keeping) room_ = model.context() - prompt.tokens.size();
  stop_reason_ = reached_limit();
}

std::optional<StopReason> Reply::reached_limit() const {
  if (length_ == most_tokens_) return StopReason::token_limit;
  if (length_ == room_) return StopReason::context_full;
  return std::nullopt;
}

ReplyPiece Reply::next(std::span<const float> logits) {
  logits = logits.first(vocabulary_size_);
  ReplyPiece piece{.token = sampler_.sample(logits)};
  if (top_log_probabilities_) piece.log_probabilities = log_probabilities(logits, piece.token, *top_log_probabilities_);
  ++length_;

  const bool is_end = tokenizer_->ends_generation(piece.token);
  stop_reason_ = is_end ? StopReason::end_token : reached_limit();
  std::string text = is_end && !show_special_ ? "" : text_.push(piece.token);
  if (stop_reason_) text += text_.finish();
  piece.text = stops_.push(text);
  if (stops_.found()) {
    stop_reason_ = StopReason::stop_string;
  } else if (stop_reason_) {
    piece.text += stops_.finish();
  }
  return piece;
}

}  // namespace puna
