#include "tools/scores.h"

#include <algorithm>
#include <cmath>

#include "base/machine.h"
#include "sampling/logits.h"

namespace puna {
namespace {

/// As in llama-perplexity, since its files hold nothing that is much less likely.
constexpr float least_log_probability = -16;

/// The terms p * log(p / q) - p + q have the same sum as the usual ones. None is negative, so leaving out the unlikely
/// tokens costs next to nothing.
float divergence(std::span<const float> base, std::span<const float> logits, float logit_of_certainty) {
  double sum = 0;
  for (size_t token = 0; token < base.size(); ++token) {
    const float own = logits[token] - logit_of_certainty;
    if (base[token] <= least_log_probability) continue;
    const float probability = std::exp(base[token]);
    sum += probability * (base[token] - own) + (std::exp(own) - probability);
  }
  return static_cast<float>(std::max(sum, 0.0));
}

}  // namespace

Scorer::Scorer(const TextModel& model, const TextChunks& chunks, size_t threads)
    : model_(model), chunks_(chunks), pool_(threads == 0 ? usable_cores() : threads) {}

template <typename Visit>
void Scorer::visit_rows(Decoder& decoder, size_t chunk, const Visit& visit) {
  const size_t width = model_.vocabulary_size();
  model_.read(decoder, chunks_[chunk], chunks_.first_scored(), [&](size_t first, std::span<const float> all) {
    pool_.share(all.size() / width, [&](size_t row) {
      const std::span<const float> logits = all.subspan(row * width, width);
      require_numbers(logits);
      visit(first + row - chunks_.first_scored(), logits, Softmax(logits).logit_at(0));
    });
  });
}

std::vector<float> Scorer::log_probabilities(Decoder& decoder, size_t chunk) {
  std::vector<float> all(chunks_.scored_rows() * model_.vocabulary_size());
  visit_rows(decoder, chunk, [&](size_t row, std::span<const float> logits, float logit_of_certainty) {
    std::ranges::transform(logits, &all[row * logits.size()], [=](float logit) { return logit - logit_of_certainty; });
  });
  return all;
}

std::vector<TokenScore> Scorer::score(Decoder& decoder, size_t chunk, std::span<const float> base) {
  decoder.check(chunks_[chunk]);
  std::vector<TokenScore> scores(chunks_.scored_rows());
  visit_rows(decoder, chunk, [&](size_t row, std::span<const float> logits, float logit_of_certainty) {
    const auto next = static_cast<size_t>(chunks_[chunk][chunks_.first_scored() + row + 1]);
    scores[row].loss = logit_of_certainty - logits[next];
    if (base.empty()) return;
    const std::span<const float> wanted = base.subspan(row * logits.size(), logits.size());
    scores[row].base_loss = -wanted[next];
    scores[row].divergence = divergence(wanted, logits, logit_of_certainty);
    scores[row].has_same_top = find_best(wanted) == find_best(logits);
  });
  return scores;
}

Estimate estimate(std::span<const TokenScore> scores, double (*of)(const TokenScore&)) {
  const auto count = static_cast<double>(scores.size());
  Estimate result;
  for (const TokenScore& score : scores) result.mean += of(score) / count;
  for (const TokenScore& score : scores) result.error += std::pow(of(score) - result.mean, 2) / count;
  result.error = std::sqrt(result.error / std::max(count - 1, 1.0));
  return result;
}

}  // namespace puna
