#include "sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "base/error.h"
#include "sampling/filters.h"
#include "sampling/infill.h"
#include "sampling/logits.h"
#include "sampling/repetition.h"

namespace puna {

Sampler::Sampler(SamplerSettings settings, SamplerVocabulary vocabulary, std::span<const Token> prompt, uint64_t choice)
    : settings_(std::move(settings)),
      vocabulary_(std::move(vocabulary)),
      history_(prompt.begin(), prompt.end()),
      seed_(settings_.seed ? *settings_.seed : std::random_device()() / 2),
      choice_(choice),
      most_surprise_(2.0 * settings_.mirostat_tau) {
  for (const LogitBias& bias : settings_.logit_bias) {
    if (bias.token < 0 || static_cast<size_t>(bias.token) >= vocabulary_.size) {
      fail_usage("the logit bias names token {}, but the vocabulary has {}", bias.token, vocabulary_.size);
    }
  }
  if (settings_.ignore_eos) {
    for (const Token token : vocabulary_.ending) settings_.logit_bias.push_back({token, -INFINITY});
  }
  for (const Token token : vocabulary_.suppressed) settings_.logit_bias.push_back({token, -INFINITY});
}

void Sampler::apply(SamplerStage stage, Candidates& candidates) const {
  const SamplerSettings& settings = settings_;
  switch (stage) {
    case SamplerStage::penalties:
      return penalize_tokens(candidates, history_, settings);
    case SamplerStage::dry:
      return penalize_phrases(candidates, history_, settings, vocabulary_);
    case SamplerStage::top_n_sigma:
      return keep_top_n_sigma(candidates, settings.top_n_sigma);
    case SamplerStage::top_k:
      return keep_top_k(candidates, settings.top_k);
    case SamplerStage::typical:
      return keep_typical(candidates, settings.typical_p, settings.min_keep);
    case SamplerStage::top_p:
      return keep_top_p(candidates, settings.top_p, settings.min_keep);
    case SamplerStage::min_p:
      return keep_min_p(candidates, settings.min_p, settings.min_keep);
    case SamplerStage::xtc:
      if (noise(Noise::Purpose::xtc).uniform() > settings.xtc_probability) return;
      return exclude_top_choices(candidates, settings.xtc_threshold, settings.min_keep);
    case SamplerStage::infill:
      return keep_confident(candidates, vocabulary_);
    case SamplerStage::temperature:
      return apply_temperature(candidates, dynamic_temperature(candidates, settings.temperature, settings.dynamic_range,
                                                               settings.dynamic_exponent));
  }
}

/// If all that comes before top-k lowers a few tokens, its choice is among the largest k and as many more.
size_t Sampler::largest_needed() const {
  const SamplerSettings& settings = settings_;
  const auto raises = [](const LogitBias& bias) { return bias.bias > 0; };
  if (settings.mirostat != 0 || settings.top_k <= 0 || std::ranges::any_of(settings.logit_bias, raises))
    return SIZE_MAX;
  size_t needed = static_cast<size_t>(settings.top_k) + settings.logit_bias.size();
  for (const SamplerStage stage : settings.stages) {
    if (stage == SamplerStage::top_k) return needed;
    if (stage == SamplerStage::penalties) {
      if (settings.repeat_penalty < 1 || settings.presence_penalty < 0 || settings.frequency_penalty < 0) break;
      if (has_penalties(settings))
        needed += settings.repeat_last_n < 0 ? history_.size() : static_cast<size_t>(settings.repeat_last_n);
    } else if (!(stage == SamplerStage::dry && settings.dry_multiplier == 0) &&
               !(stage == SamplerStage::top_n_sigma && settings.top_n_sigma <= 0)) {
      break;
    }
  }
  return SIZE_MAX;
}

Candidates Sampler::shortlist(std::span<const float> logits, std::span<const Token> tokens) const {
  Candidates candidates(logits, tokens);
  for (const auto& [token, bias] : settings_.logit_bias) candidates.adjust(token, bias);
  if (settings_.mirostat == 0) {
    for (const SamplerStage stage : settings_.stages) apply(stage, candidates);
    return candidates;
  }
  apply_temperature(candidates, settings_.temperature);
  if (settings_.mirostat == 1) {
    keep_by_zipf_law(candidates, most_surprise_, vocabulary_.size);
  } else {
    keep_within_surprise(candidates, most_surprise_);
  }
  return candidates;
}

LogProbabilities Sampler::log_probabilities_among(const Candidates& candidates, Token chosen, size_t top_count) {
  Token index = 0;
  while (candidates.token(static_cast<size_t>(index)) != chosen) ++index;
  LogProbabilities result = log_probabilities(candidates.logits(), index, top_count);
  for (TokenLogProbability& entry : result.top) entry.token = candidates.token(static_cast<size_t>(entry.token));
  return result;
}

Token Sampler::sample(std::span<const float> logits, std::span<const Token> tokens) {
  const Candidates candidates = shortlist(logits, tokens);
  const size_t drawn = noise(Noise::Purpose::token).draw(candidates);
  if (settings_.mirostat != 0) {
    const double surprise = -Softmax(candidates.logits()).log_probability(drawn) / std::numbers::ln2;
    most_surprise_ -= settings_.mirostat_eta * (surprise - settings_.mirostat_tau);
  }
  return take(candidates.token(drawn));
}

Token Sampler::guess(std::span<const float> logits, std::span<const Token> tokens, size_t ahead) const {
  const Candidates candidates = shortlist(logits, tokens);
  return candidates.token(noise(Noise::Purpose::token, ahead).draw(candidates));
}

Token Sampler::take(Token token) {
  ++generated_;
  return history_.emplace_back(token);
}

}  // namespace puna
