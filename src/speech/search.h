#pragma once

#include "speech/hearing.h"
#include "speech/token_rules.h"

namespace puna::speech {

/// A reading of one window.
struct Hypothesis {
  enum class Ending : uint8_t { none, natural, full, loop };

  std::vector<Token> tokens;  // without the end token
  std::vector<float> probabilities;
  float log_probability = 0;
  Ending ending = Ending::none;

  float mean_log_probability() const { return log_probability / static_cast<float>(tokens.size() + 1); }
};

/// The likeliest readings that follow a prompt.
struct Search {
  Hearing& hearing;
  const TokenRules& rules;
  std::vector<Token> prompt;
  bool has_timestamps;

  Hypothesis by_beams(size_t width) const;
  /// At a temperature of 0, this takes the best token at each step. The same call gives the same draws.
  Hypothesis by_samples(size_t count, float temperature) const;
};

/// If the text ends in the same words over and over, the number of tokens up to the end of their first time.
std::optional<size_t> find_loop(const Model& model, std::span<const Token> tokens);

}  // namespace puna::speech
