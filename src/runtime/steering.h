#pragma once

#include <deque>
#include <optional>
#include <span>

#include "chat/reply_rules.h"
#include "runtime/loaded_model.h"

namespace puna {

/// Limits the next token of a reply: to its grammar, and to the end of its reasoning when that is out of budget.
class Steering {
 public:
  /// The logits of some tokens, or with no tokens those of all.
  struct Row {
    std::span<const float> logits;
    std::span<const Token> tokens;
  };

  /// The model outlives it.
  Steering(const LoadedModel& model, std::shared_ptr<const grammar::Grammar> grammar);

  /// These come next. Then the reply cannot end until `allow_ending`.
  void force(std::span<const Token> tokens);
  void allow_ending() { may_end_ = true; }
  std::optional<Token> forced() const { return forced_.empty() ? std::nullopt : std::optional(forced_.front()); }

  bool allows_all();
  /// What may be chosen after the drafts. It is valid until the next call.
  Row restrict(std::span<const float> logits, std::span<const Token> drafts = {});
  void accept(Token token);
  /// Whether the grammar has come to its end.
  bool is_over() { return grammar_ && matcher().is_over(); }

  // See Listener.
  std::vector<Token> foresee();
  size_t count_possible(std::span<const Token> drafts);

 private:
  /// It is made late, since a reply may wait long in the queue.
  grammar::Matcher& matcher();

  const LoadedModel* model_;
  std::shared_ptr<const grammar::Grammar> grammar_;
  std::optional<grammar::Matcher> matcher_;
  std::deque<Token> forced_;
  bool may_end_ = true;
  std::vector<float> logits_;
  std::vector<Token> tokens_;
};

}  // namespace puna
