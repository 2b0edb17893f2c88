#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/token.h"

// Passes over one row of logits. None sorts more than it returns. Minus infinity marks a token that cannot be chosen.
namespace puna {

/// Fails on a NaN or on plus infinity, which only a damaged model computes. The other functions assume neither.
void require_numbers(std::span<const float> logits, std::span<const Token> tokens = {});

/// The indexes of the `count` largest values above minus infinity, best first; of equal values, the first.
std::vector<size_t> find_largest(std::span<const float> values, size_t count);
/// The indexes of the values of at least `least`, in order.
std::vector<size_t> find_at_least(std::span<const float> values, float least);

/// The probabilities that logits stand for. Fails when no token can be chosen.
class Softmax {
 public:
  explicit Softmax(std::span<const float> logits);

  double log_probability(size_t index) const { return (static_cast<double>(logits_[index]) - largest_) - log_sum_; }
  double probability(size_t index) const;
  /// In nats.
  double entropy() const { return entropy_; }
  /// The logit that has this log-probability.
  float logit_at(double log_probability) const { return static_cast<float>(log_probability + log_sum_ + largest_); }

 private:
  std::span<const float> logits_;
  float largest_;
  double log_sum_;
  double entropy_;
};

/// The index of the largest. Fails when no token can be chosen.
size_t find_best(std::span<const float> logits);

struct TokenLogProbability {
  Token token = 0;
  float log_probability = 0;
};

struct LogProbabilities {
  float chosen = 0;
  std::vector<TokenLogProbability> top;  // best first
};

/// The model's own figures, before any sampler stage.
LogProbabilities log_probabilities(std::span<const float> logits, Token chosen, size_t top_count);

}  // namespace puna
