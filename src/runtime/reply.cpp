#include "runtime/reply.h"

#include "base/error.h"

namespace puna {

Reply::Reply(const LoadedModel& model, const Prompt& prompt, const ReplyOptions& options)
    : tokenizer_(&model.tokenizer()),
      vocabulary_size_(model.sampler_vocabulary().size),
      is_padded_(vocabulary_size_ < model.decoder().width(Output::logits)),
      sampler_(options.sampling, model.sampler_vocabulary(), prompt.tokens, options.choice),
      text_(model.tokenizer(), {.show_special = options.show_special, .continuation = prompt.is_continued}),
      stops_(options.stops),
      reasoning_(prompt.opens_reasoning),
      indentation_(options.least_indentation),
      options_(options) {
  if (!model.can_generate()) fail("the model only embeds or ranks text, and cannot generate");
  if (prompt.tokens.empty()) fail("the prompt is empty");
  model.decoder().check(prompt.tokens);
  if (prompt.tokens.size() + (options.most_tokens == 0U ? 0 : 1) > model.context()) {
    throw ContextError(fmt::format("the prompt has {} tokens, which leaves no room for a reply in the context of {}; "
                                   "shorten it or raise -c",
                                   prompt.tokens.size(), model.context()),
                       prompt.tokens.size());
  }
  if (!options.job.shift_keeping) room_ = model.context() - prompt.tokens.size();
  stop_reason_ = reached_limit();
}

std::optional<StopReason> Reply::reached_limit() const {
  if (length_ == options_.most_tokens) return StopReason::token_limit;
  if (length_ == room_) return StopReason::context_full;
  return std::nullopt;
}

std::string Reply::spell(Token token) {
  // Some vocabularies have the tags as control tokens, which are otherwise dropped.
  const std::string_view bytes = tokenizer_->bytes(token);
  const bool is_tag = bytes == reasoning_opening || bytes == reasoning_closing;
  if (is_tag && tokenizer_->is_control(token)) return text_.finish() + std::string(bytes);
  return tokenizer_->ends_generation(token) && !options_.show_special ? "" : text_.push(token);
}

void Reply::route(std::string text, ReplyPiece& piece) {
  if (const ReasoningFormat format = options_.reasoning; format != ReasoningFormat::unparsed) {
    ReasoningSplitter::Parts parts = reasoning_.push(text, stop_reason_.has_value());
    if (format != ReasoningFormat::in_text) piece.reasoning = std::move(parts.reasoning);
    if (format != ReasoningFormat::apart) piece.text = std::move(parts.preamble);
    text = std::move(parts.answer);
  }
  if (indentation_.cut(text)) stop_reason_ = StopReason::token_limit;
  piece.text += stops_.push(text);
  if (stops_.found()) {
    stop_reason_ = StopReason::stop_string;
  } else if (stop_reason_) {
    piece.text += stops_.finish();
  }
}

ReplyPiece Reply::next(std::span<const float> logits, Seconds elapsed, std::span<const Token> tokens) {
  if (tokens.empty()) logits = logits.first(vocabulary_size_);
  const std::optional<size_t> top = options_.top_log_probabilities;
  const auto shortlist = top && options_.are_after_sampling ? std::optional(sampler_.shortlist(logits)) : std::nullopt;
  ReplyPiece piece{.token = sampler_.sample(logits, tokens)};
  if (top) {
    piece.log_probabilities = shortlist ? Sampler::log_probabilities_among(*shortlist, piece.token, *top)
                                        : log_probabilities(logits, piece.token, *top);
  }
  ++length_;

  stop_reason_ = tokenizer_->ends_generation(piece.token) ? StopReason::end_token : reached_limit();
  std::string text = spell(piece.token);
  const bool is_late = options_.most_time && elapsed > *options_.most_time && text.find('\n') != std::string::npos;
  if (is_late && !stop_reason_) stop_reason_ = StopReason::token_limit;
  if (stop_reason_) text += text_.finish();
  route(std::move(text), piece);
  return piece;
}

}  // namespace puna
