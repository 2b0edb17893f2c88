#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/token.h"

namespace puna {

/// The tokens still in the running, with their logits. It starts as a view of the model's row, and copies only what a
/// stage keeps or changes.
class Candidates {
 public:
  /// A row of only some tokens comes with those, in ascending order. Fails on logits that are not numbers.
  explicit Candidates(std::span<const float> row, std::span<const Token> tokens = {});

  std::span<const float> logits() const { return logits_.empty() ? row_ : logits_; }
  size_t size() const { return logits().size(); }
  Token token(size_t index) const { return tokens_.empty() ? static_cast<Token>(index) : tokens_[index]; }

  /// Drops all others. Given none, it keeps the best.
  void keep(std::vector<size_t> indexes);
  /// Drops all, and takes this token in their place.
  void force(Token token) {
    logits_ = {0};
    tokens_ = {token};
  }
  void divide(float divisor);
  /// Multiplies a token's logit by `if_positive` or `if_negative` and adds `offset`, if it is still a candidate.
  void adjust(Token token, float offset, float if_positive = 1, float if_negative = 1);

 private:
  std::span<float> own_logits();

  std::span<const float> row_;
  std::vector<float> logits_;  // empty while they are the row's
  std::vector<Token> tokens_;  // ascending; empty while every token is a candidate
};

}  // namespace puna
