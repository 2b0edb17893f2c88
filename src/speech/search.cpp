#include "speech/search.h"

#include <algorithm>
#include <bit>

#include "sampling/logits.h"
#include "sampling/noise.h"

namespace puna::speech {
namespace {

using Ending = Hypothesis::Ending;

/// People do say a word several times, and sometimes a sentence.
constexpr size_t least_repeats = 4;
constexpr size_t least_loop_tokens = 32;

void extend(const Search& search, Hypothesis& hypothesis, Token token, float score) {
  const Model& model = search.hearing.model();
  hypothesis.log_probability += score;
  if (token == model.end) {
    hypothesis.ending = Ending::natural;
    return;
  }
  hypothesis.tokens.push_back(token);
  hypothesis.probabilities.push_back(std::exp(score));
  if (search.prompt.size() + hypothesis.tokens.size() >= model.shape.reply_tokens) hypothesis.ending = Ending::full;
  if (find_loop(model, hypothesis.tokens)) hypothesis.ending = Ending::loop;
}

/// A loop is likelier than any real text, so it only counts if there is nothing else.
Hypothesis best_of(const std::vector<Hypothesis>& ended) {
  return std::ranges::max(ended, {}, [](const Hypothesis& each) {
    return std::pair(each.ending != Ending::loop,
                     each.log_probability / static_cast<float>(std::max<size_t>(each.tokens.size(), 1)));
  });
}

struct Branch {
  size_t beam;
  Token token;
  float score;
};

/// The best continuations of each beam, best first. One more than the width leaves enough if one is the end token.
std::vector<Branch> branch(const Search& search, const std::vector<Hypothesis>& beams, size_t width) {
  std::vector<Branch> branches;
  std::vector<float> scores;
  std::vector<Pass> passes;
  for (size_t beam = 0; beam < beams.size(); ++beam) {
    passes.push_back({search.prompt, [&, beam](std::span<const float> logits) {
                        search.rules.apply(logits, beams[beam].tokens, search.has_timestamps, scores);
                        for (const size_t token : find_largest(scores, width + 1))
                          branches.push_back({beam, static_cast<Token>(token), scores[token]});
                        return std::nullopt;
                      }});
    std::ranges::copy(beams[beam].tokens, std::back_inserter(passes.back().tokens));
  }
  search.hearing.run(std::move(passes));
  std::ranges::sort(branches, {}, [&](const Branch& each) {
    return std::tuple(-(beams[each.beam].log_probability + each.score), each.beam, each.token);
  });
  return branches;
}

}  // namespace

std::optional<size_t> find_loop(const Model& model, std::span<const Token> tokens) {
  std::vector<size_t> text;
  for (size_t index = 0; index < tokens.size(); ++index) {
    if (model.is_text(tokens[index])) text.push_back(index);
  }
  for (size_t period = 1; period * least_repeats <= text.size(); ++period) {
    size_t first = text.size() - period;
    while (first > 0 && tokens[text[first - 1]] == tokens[text[first - 1 + period]]) --first;
    if (text.size() - first >= std::max(period * least_repeats, least_loop_tokens)) return text[first + period - 1] + 1;
  }
  return std::nullopt;
}

Hypothesis Search::by_beams(size_t width) const {
  std::vector<Hypothesis> beams(1);
  std::vector<Hypothesis> ended;
  while (!beams.empty() && ended.size() < width) {
    std::vector<Hypothesis> going;
    for (const auto& [beam, token, score] : branch(*this, beams, width)) {
      if (going.size() == width || ended.size() == width) break;
      Hypothesis longer = beams[beam];
      extend(*this, longer, token, score);
      (longer.ending == Ending::none ? going : ended).push_back(std::move(longer));
    }
    beams = std::move(going);
  }
  return best_of(ended);
}

Hypothesis Search::by_samples(size_t count, float temperature) const {
  std::vector<Hypothesis> samples(count);
  std::vector<float> scores;
  const auto go_on = [&](size_t choice, std::span<const float> logits) -> std::optional<Token> {
    Hypothesis& sample = samples[choice];
    rules.apply(logits, sample.tokens, has_timestamps, scores);
    auto token = static_cast<Token>(find_best(scores));
    if (temperature > 0) {
      Candidates candidates(scores);
      candidates.divide(temperature);
      const Noise noise(std::bit_cast<uint32_t>(temperature), choice, sample.tokens.size(), Noise::Purpose::token);
      token = candidates.token(noise.draw(candidates));
    }
    extend(*this, sample, token, scores[token]);
    return sample.ending == Ending::none ? std::optional(token) : std::nullopt;
  };
  std::vector<Pass> passes;
  passes.reserve(count);
  for (size_t choice = 0; choice < count; ++choice) passes.push_back({prompt, std::bind_front(go_on, choice)});
  hearing.run(std::move(passes));
  return best_of(samples);
}

}  // namespace puna::speech
