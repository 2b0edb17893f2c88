#pragma once

#include <memory>

#include "grammar/token_index.h"

namespace puna::grammar {

struct Grammar {
  Automaton automaton;
  Language start = nothing;
};

/// Follows the tokens of one text through a grammar, and says which may come next.
class Matcher {
 public:
  /// The index outlives it.
  Matcher(std::shared_ptr<const Grammar> grammar, const TokenIndex& tokens);

  /// The tokens that may come after the text and then `ahead`. It is valid until the next call of any method.
  const TokenMask& allowed(std::span<const Token> ahead = {});
  /// How many of these tokens may come next, one after the other.
  size_t count_allowed(std::span<const Token> tokens);
  void accept(Token token);

  /// Whether nothing more can follow.
  bool is_over();
  /// The bytes that must come next, up to a limit.
  std::string forced_bytes();

 private:
  /// What a state does with one plain character.
  struct PlainStep {
    std::vector<Language> next;
    bool takes_all = true;
    bool takes_any = false;
  };

  TokenMask find_mask(Language state);
  const PlainStep& plain_step(Language state);
  void follow_character(Language character, Language state, PlainStep& step);

  std::shared_ptr<const Grammar> grammar_;
  const TokenIndex* tokens_;
  Automaton automaton_;
  Language state_;
  Language plain_character_;
  size_t kept_size_;  // of the automaton, when it was last renewed
  std::unordered_map<Language, TokenMask> masks_;
  std::unordered_map<Language, PlainStep> plain_steps_;
};

}  // namespace puna::grammar
