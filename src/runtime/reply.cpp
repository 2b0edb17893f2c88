#include "runtime/reply.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"

namespace puna {

Reply::Reply(const LoadedModel& model, const Prompt& prompt, const ReplyOptions& options)
    : tokenizer_(&model.tokenizer()),
      vocabulary_size_(model.sampler_vocabulary().size),
      is_padded_(vocabulary_size_ < model.decoder().width(Output::logits)),
      rules_(options.rules ? options.rules : std::make_shared<ReplyRules>(ReplyRules{.reasoning = prompt.reasoning})),
      sampler_(options.sampling, model.sampler_vocabulary(), text_among(prompt.tokens), options.choice),
      steering_(model, rules_->grammar),
      // A format counts a leading space as any other byte.
      text_(model.tokenizer(),
            {.show_special = options.show_special, .continuation = prompt.is_continued || rules_->has_format}),
      stops_(options.stops),
      parser_(*rules_),
      indentation_(options.least_indentation),
      options_(options) {
  if (!model.can_generate()) fail("the model only embeds or ranks text, and cannot generate");
  if (prompt.tokens.empty()) fail("the prompt is empty");
  model.decoder().check(prompt.images.empty() ? prompt.tokens : text_among(prompt.tokens));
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
  if (tokenizer_->ends_generation(token) && !options_.show_special) return "";
  // Some vocabularies have the markers as control tokens, which are otherwise dropped.
  const std::string_view bytes = tokenizer_->bytes(token);
  if (tokenizer_->is_control(token) && rules_->syntax.mentions(bytes)) return text_.finish() + std::string(bytes);
  return text_.push(token);
}

void Reply::route(std::string text, ReplyPiece& piece) {
  if (const ReasoningFormat format = options_.reasoning; format != ReasoningFormat::unparsed) {
    ReplyParser::Parts parts = parser_.push(text, stop_reason_.has_value());
    if (!trim(parts.answer).empty() || !parts.calls.empty()) steering_.allow_ending();
    if (format != ReasoningFormat::in_text) piece.reasoning = std::move(parts.reasoning);
    if (format != ReasoningFormat::apart) piece.text = std::move(parts.preamble);
    piece.preamble_size = piece.text.size();
    piece.calls = std::move(parts.calls);
    text = std::move(parts.answer);
  }
  if (indentation_.cut(text)) stop_reason_ = StopReason::token_limit;
  piece.text += stops_.push(text);
  if (stops_.found()) {
    stop_reason_ = StopReason::stop_string;
  } else if (stop_reason_ || !piece.calls.empty()) {
    piece.text += stops_.finish();
  }
}

void Reply::keep_budget() {
  const std::optional<size_t> budget = options_.reasoning_budget;
  if (!budget || !parser_.is_reasoning() || reasoning_length_ < *budget || steering_.forced() || text_.is_holding())
    return;
  const ReasoningSyntax& syntax = *rules_->syntax.reasoning;
  const std::string ending = options_.budget_message + '\n' + syntax.closing.write() +
                             (rules_->tools.empty() ? syntax.before_answer.write() : "");
  steering_.force(tokenizer_->encode(ending, {.parse_special = true}));
}

size_t Reply::largest_needed() {
  return options_.top_log_probabilities || is_padded_ || !steering_.allows_all() ? SIZE_MAX : sampler_.largest_needed();
}

size_t Reply::most_drafts() const {
  return std::min(options_.most_tokens.value_or(SIZE_MAX), room_.value_or(SIZE_MAX)) - length_ - 1;
}

std::vector<Token> Reply::foresee() {
  std::vector<Token> tokens = steering_.foresee();
  tokens.resize(std::min(tokens.size(), most_drafts()));
  return tokens;
}

size_t Reply::count_possible(std::span<const Token> drafts) {
  const auto ending = std::ranges::find_if(drafts, [&](Token token) { return tokenizer_->ends_generation(token); });
  return steering_.count_possible(drafts.first(std::min(static_cast<size_t>(ending - drafts.begin()), most_drafts())));
}

std::optional<Guess> Reply::guess(std::span<const Token> drafts, std::span<const float> logits) {
  if (drafts.size() >= most_drafts() || steering_.forced()) return std::nullopt;
  const Steering::Row row = steering_.restrict(logits.first(std::min(logits.size(), vocabulary_size_)), drafts);
  const Token token = sampler_.guess(row.logits, row.tokens, drafts.size());
  if (tokenizer_->ends_generation(token)) return std::nullopt;
  const auto index = row.tokens.empty() ? token : std::ranges::lower_bound(row.tokens, token) - row.tokens.begin();
  return Guess{token, Softmax(row.logits).probability(static_cast<size_t>(index))};
}

ReplyPiece Reply::choose(std::span<const float> logits, std::span<const Token> tokens) {
  const std::optional<size_t> top = options_.top_log_probabilities;
  const std::optional<Token> forced = steering_.forced();
  const Steering::Row row = forced || !tokens.empty() ? Steering::Row{logits, tokens} : steering_.restrict(logits);
  std::optional<Candidates> shortlist;
  if (top && options_.are_after_sampling) shortlist = sampler_.shortlist(row.logits, row.tokens);
  if (shortlist && forced) shortlist->force(*forced);
  ReplyPiece piece{.token = forced ? sampler_.take(*forced) : sampler_.sample(row.logits, row.tokens)};
  if (top) {
    piece.log_probabilities = shortlist ? Sampler::log_probabilities_among(*shortlist, piece.token, *top)
                                        : log_probabilities(logits, piece.token, *top);
  }
  return piece;
}

ReplyPiece Reply::next(std::span<const float> logits, Seconds elapsed, std::span<const Token> tokens) {
  if (length_ == 0) keep_budget();
  ReplyPiece piece = choose(tokens.empty() ? logits.first(vocabulary_size_) : logits, tokens);
  ++length_;
  if (parser_.is_reasoning()) ++reasoning_length_;

  const bool is_ending = tokenizer_->ends_generation(piece.token);
  if (!is_ending) steering_.accept(piece.token);
  stop_reason_ = is_ending || steering_.is_over() ? StopReason::end_token : reached_limit();
  std::string text = spell(piece.token);
  const bool is_late = options_.most_time && elapsed > *options_.most_time && text.find('\n') != std::string::npos;
  if (is_late && !stop_reason_) stop_reason_ = StopReason::token_limit;
  if (stop_reason_) text += text_.finish();
  route(std::move(text), piece);
  if (!stop_reason_) keep_budget();
  return piece;
}

}  // namespace puna
