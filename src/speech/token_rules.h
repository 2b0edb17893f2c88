#pragma once

#include "speech/model.h"
#include "speech/settings.h"

namespace puna::speech {

/// Which tokens may come next in a transcript. Timestamps open and close each segment, and never go back.
class TokenRules {
 public:
  /// The model outlives it.
  TokenRules(const Model& model, const Settings& settings);

  /// Fills `scores` with the log-probabilities of the tokens, which is minus infinity for those that are not allowed.
  void apply(std::span<const float> logits, std::span<const Token> reply, bool has_timestamps,
             std::vector<float>& scores) const;

 private:
  void order_times(std::span<const Token> reply, std::span<float> scores) const;

  const Model& model_;
  std::vector<Token> banned_;
};

/// The logarithm of the sum of the exponentials.
float log_total(std::span<const float> logits);

}  // namespace puna::speech
