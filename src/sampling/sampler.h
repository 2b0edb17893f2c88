#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sampling/candidates.h"
#include "sampling/logits.h"
#include "sampling/noise.h"
#include "sampling/settings.h"
#include "sampling/vocabulary.h"

namespace puna {

/// Chooses the tokens of one reply. A copy goes on from the same point, so assigning one back undoes later tokens.
class Sampler {
 public:
  /// The penalties also count the prompt. Replies with one seed and different `choice`s are independent. Fails when a
  /// bias names a token outside the vocabulary.
  Sampler(SamplerSettings settings, SamplerVocabulary vocabulary, std::span<const Token> prompt, uint64_t choice = 0);

  /// Chooses the next token and counts it as generated. Fails on logits that are not numbers.
  /// The logits are of all tokens, or of `tokens`, which are at least the `largest_needed`.
  Token sample(std::span<const float> logits, std::span<const Token> tokens = {});
  /// What `sample` would choose `ahead` tokens from now. The noise is the same, so two models mostly agree.
  Token guess(std::span<const float> logits, std::span<const Token> tokens, size_t ahead) const;
  /// Counts a token that was not its choice.
  Token take(Token token);
  /// How many of the largest logits decide the next token.
  size_t largest_needed() const;
  /// What `sample` would draw from, after every stage.
  Candidates shortlist(std::span<const float> logits, std::span<const Token> tokens = {}) const;

  /// The figures of a token and of the best, among what `shortlist` leaves.
  static LogProbabilities log_probabilities_among(const Candidates& candidates, Token chosen, size_t top_count);

  /// The one that was given, or else the random one in use.
  uint64_t seed() const { return seed_; }

 private:
  void apply(SamplerStage stage, Candidates& candidates) const;
  Noise noise(Noise::Purpose purpose, size_t ahead = 0) const { return {seed_, choice_, generated_ + ahead, purpose}; }

  SamplerSettings settings_;
  SamplerVocabulary vocabulary_;
  std::vector<Token> history_;
  uint64_t seed_;
  uint64_t choice_;
  uint64_t generated_ = 0;
  double most_surprise_;  // Mirostat's mu, in bits
};

}  // namespace puna
