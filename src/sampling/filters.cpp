#include "sampling/filters.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "sampling/logits.h"

namespace puna {
namespace {

/// The shortest run of best scores whose probabilities add up to `share`. It is usually short, so the search widens
/// by steps.
std::vector<size_t> find_share(std::span<const float> scores, const Softmax& softmax, double share, size_t least) {
  for (size_t count = 64;; count *= 16) {
    std::vector<size_t> best = find_largest(scores, count);
    double sum = 0;
    for (size_t rank = 0; rank < best.size(); ++rank) {
      sum += softmax.probability(best[rank]);
      if (sum >= share && rank + 1 >= least) {
        best.resize(rank + 1);
        return best;
      }
    }
    if (best.size() < count) return best;
  }
}

void keep_near_best(Candidates& candidates, float distance, size_t least) {
  const std::span<const float> logits = candidates.logits();
  std::vector<size_t> near = find_at_least(logits, logits[find_best(logits)] - distance);
  candidates.keep(near.size() >= least ? std::move(near) : find_largest(logits, least));
}

}  // namespace

void keep_top_k(Candidates& candidates, int count) {
  if (count > 0) candidates.keep(find_largest(candidates.logits(), static_cast<size_t>(count)));
}

void keep_top_p(Candidates& candidates, float share, size_t least) {
  if (share < 1) candidates.keep(find_share(candidates.logits(), Softmax(candidates.logits()), share, least));
}

void keep_min_p(Candidates& candidates, float ratio, size_t least) {
  if (ratio > 0) keep_near_best(candidates, -std::log(ratio), least);
}

void keep_typical(Candidates& candidates, float share, size_t least) {
  if (share >= 1) return;
  const Softmax softmax(candidates.logits());
  const float typical = softmax.logit_at(-softmax.entropy());
  std::vector<float> scores(candidates.size());
  std::ranges::transform(candidates.logits(), scores.begin(), [&](float logit) { return -std::abs(logit - typical); });
  candidates.keep(find_share(scores, softmax, std::nextafter(static_cast<double>(share), 1.0), least));
}

void keep_top_n_sigma(Candidates& candidates, float deviations) {
  if (deviations <= 0) return;
  const double origin = candidates.logits()[find_best(candidates.logits())];
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (const float logit : candidates.logits()) {
    if (logit == -INFINITY) continue;
    ++count;
    sum += logit - origin;
    squares += (logit - origin) * (logit - origin);
  }
  const double variance = std::max(0.0, (squares - sum * sum / count) / count);
  keep_near_best(candidates, deviations * static_cast<float>(std::sqrt(variance)), 1);
}

void exclude_top_choices(Candidates& candidates, float threshold, size_t least) {
  if (threshold > 0.5F) return;
  const std::span<const float> logits = candidates.logits();
  const size_t top_count = find_at_least(logits, Softmax(logits).logit_at(std::log(threshold))).size();
  if (top_count < 2 || logits.size() - (top_count - 1) < least) return;
  for (const size_t index : find_largest(logits, top_count - 1)) candidates.adjust(candidates.token(index), -INFINITY);
  candidates.keep(find_at_least(candidates.logits(), -INFINITY));
}

void apply_temperature(Candidates& candidates, float temperature) {
  // Below this a draw is certain anyway, and the quotients could overflow.
  constexpr float coldest = 1e-10F;
  if (temperature < coldest) {
    keep_top_k(candidates, 1);
  } else if (temperature != 1) {
    candidates.divide(temperature);
  }
}

float dynamic_temperature(const Candidates& candidates, float middle, float range, float exponent) {
  if (range <= 0 || candidates.size() == 1) return middle;
  const double evenness = Softmax(candidates.logits()).entropy() / std::log(static_cast<double>(candidates.size()));
  const float lowest = std::max(0.0F, middle - range);
  return std::lerp(lowest, middle + range, static_cast<float>(std::pow(std::clamp(evenness, 0.0, 1.0), exponent)));
}

void keep_by_zipf_law(Candidates& candidates, double bits, size_t vocabulary_size) {
  constexpr size_t fitted_count = 100;
  const std::span<const float> logits = candidates.logits();
  const std::vector<size_t> best = find_largest(logits, fitted_count);
  double products = 0;
  double squares = 0;
  for (size_t rank = 1; rank < best.size(); ++rank) {
    const double step = std::log1p(1 / static_cast<double>(rank));
    products += step * (static_cast<double>(logits[best[rank - 1]]) - logits[best[rank]]);
    squares += step * step;
  }
  if (best.size() < 2) return;
  const double exponent = products / squares;
  const double excess = exponent - 1;
  const double count =
      std::pow(excess * std::exp2(bits) / (1 - std::pow(static_cast<double>(vocabulary_size), -excess)), 1 / exponent);
  if (count < static_cast<double>(logits.size())) keep_top_k(candidates, std::max(1, static_cast<int>(count)));
}

void keep_within_surprise(Candidates& candidates, double bits) {
  const std::span<const float> logits = candidates.logits();
  candidates.keep(find_at_least(logits, Softmax(logits).logit_at(-bits * std::numbers::ln2)));
}

}  // namespace puna
