#include "runtime/steering.h"

#include <algorithm>

namespace puna {

Steering::Steering(const LoadedModel& model, std::shared_ptr<const grammar::Grammar> grammar)
    : model_(&model), grammar_(std::move(grammar)) {}

grammar::Matcher& Steering::matcher() {
  return matcher_ ? *matcher_ : matcher_.emplace(grammar_, model_->token_index());
}

void Steering::force(std::span<const Token> tokens) {
  if (grammar_ && matcher().count_allowed(tokens) < tokens.size()) return;
  forced_.assign(tokens.begin(), tokens.end());
  may_end_ = false;
}

bool Steering::allows_all() { return may_end_ && (!grammar_ || matcher().allowed() == model_->token_index().all()); }

Steering::Row Steering::restrict(std::span<const float> logits, std::span<const Token> drafts) {
  if (may_end_ && !grammar_) return {logits};
  const grammar::TokenIndex& index = model_->token_index();
  const grammar::TokenMask& mask = grammar_ ? matcher().allowed(drafts) : index.all();
  if (may_end_ && mask == index.all()) return {logits};
  tokens_.clear();
  mask.for_each([&](Token token) {
    if (static_cast<size_t>(token) < logits.size()) tokens_.push_back(token);
  });
  const auto is_ending = [&](Token token) { return std::ranges::binary_search(index.endings(), token); };
  if (!may_end_ && !std::ranges::all_of(tokens_, is_ending)) std::erase_if(tokens_, is_ending);
  if (tokens_.empty()) fail("the model has no token for what the format asks for next");
  logits_.resize(tokens_.size());
  std::ranges::transform(tokens_, logits_.begin(), [&](Token token) { return logits[token]; });
  return {logits_, tokens_};
}

void Steering::accept(Token token) {
  if (!forced_.empty()) forced_.pop_front();
  if (grammar_) matcher().accept(token);
}

std::vector<Token> Steering::foresee() {
  if (!forced_.empty() || !grammar_) return {forced_.begin(), forced_.end()};
  std::vector<Token> tokens = model_->token_index().split(matcher().forced_bytes());
  // The last mostly grows into a longer token with what follows.
  if (!tokens.empty()) tokens.pop_back();
  return tokens;
}

size_t Steering::count_possible(std::span<const Token> drafts) {
  if (!forced_.empty()) return static_cast<size_t>(std::ranges::mismatch(drafts, forced_).in1 - drafts.begin());
  return grammar_ ? matcher().count_allowed(drafts) : drafts.size();
}

}  // namespace puna
