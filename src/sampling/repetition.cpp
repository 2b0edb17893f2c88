#include "sampling/repetition.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <unordered_map>
#include <vector>

namespace puna {
namespace {

std::span<const Token> latest(std::span<const Token> history, int count) {
  return count < 0 ? history : history.last(std::min(history.size(), static_cast<size_t>(count)));
}

/// [shift]: how many of the last tokens equal those `shift` places earlier. This is the Z algorithm, run backwards.
std::vector<size_t> repeated_lengths(std::span<const Token> tokens) {
  const auto back = [&](size_t distance) { return tokens[tokens.size() - 1 - distance]; };
  std::vector<size_t> lengths(tokens.size());
  size_t start = 0;  // of the match that reaches furthest
  size_t end = 0;
  for (size_t shift = 1; shift < tokens.size(); ++shift) {
    size_t length = shift < end ? std::min(lengths[shift - start], end - shift) : 0;
    while (shift + length < tokens.size() && back(length) == back(shift + length)) ++length;
    lengths[shift] = length;
    if (shift + length > end) {
      start = shift;
      end = shift + length;
    }
  }
  return lengths;
}

/// How many tokens follow the last one in which a breaker ends. A breaker may span several.
size_t phrase_length(std::span<const Token> tokens, std::span<const std::string> breakers,
                     const SamplerVocabulary& vocabulary) {
  size_t longest = 0;
  for (const std::string& breaker : breakers) longest = std::max(longest, breaker.size());
  for (size_t end = tokens.size(); end > 0; --end) {
    std::string text(vocabulary.bytes(tokens[end - 1]));
    const size_t own = text.size();
    for (size_t before = end - 1; before > 0 && text.size() + 1 < own + longest; --before) {
      text.insert(0, vocabulary.bytes(tokens[before - 1]));
    }
    const auto ends_here = [&](const std::string& breaker) {
      const size_t start = text.rfind(breaker);
      return start != std::string::npos && start + breaker.size() + own > text.size();
    };
    if (std::ranges::any_of(breakers, ends_here)) return tokens.size() - end;
  }
  return tokens.size();
}

}  // namespace

bool has_penalties(const SamplerSettings& settings) {
  return settings.repeat_penalty != 1 || settings.presence_penalty != 0 || settings.frequency_penalty != 0;
}

void penalize_tokens(Candidates& candidates, std::span<const Token> history, const SamplerSettings& settings) {
  if (!has_penalties(settings)) return;
  std::unordered_map<Token, int> counts;
  for (const Token token : latest(history, settings.repeat_last_n)) ++counts[token];
  for (const auto& [token, count] : counts) {
    const float penalty = static_cast<float>(count) * settings.frequency_penalty + settings.presence_penalty;
    candidates.adjust(token, -penalty, 1 / settings.repeat_penalty, settings.repeat_penalty);
  }
}

void penalize_phrases(Candidates& candidates, std::span<const Token> history, const SamplerSettings& settings,
                      const SamplerVocabulary& vocabulary) {
  if (settings.dry_multiplier == 0 || settings.dry_base < 1) return;
  const auto breakers = settings.dry_breakers.value_or(std::vector<std::string>{"\n", ":", "\"", "*"});
  const std::span<const Token> tokens = latest(history, settings.dry_last_n);
  const size_t most = phrase_length(tokens, breakers, vocabulary);
  const std::vector<size_t> lengths = repeated_lengths(tokens);

  std::unordered_map<Token, size_t> longest_before;
  for (size_t shift = 1; shift < tokens.size(); ++shift) {
    const size_t length = std::min(lengths[shift], most);
    if (length < settings.dry_allowed_length) continue;
    size_t& longest = longest_before[tokens[tokens.size() - shift]];
    longest = std::max(longest, length);
  }
  for (const auto& [token, length] : longest_before) {
    const std::span<const Token> alone(&token, 1);
    if (phrase_length(alone, breakers, vocabulary) == 0) continue;
    // Finite, so that a token is still chosen when no other is left.
    constexpr double heaviest = 1e20;
    const double growth = std::pow(static_cast<double>(settings.dry_base), length - settings.dry_allowed_length);
    candidates.adjust(token, -static_cast<float>(std::min(settings.dry_multiplier * growth, heaviest)));
  }
}

}  // namespace puna
