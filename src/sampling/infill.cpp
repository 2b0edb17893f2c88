#include "sampling/infill.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sampling/logits.h"

namespace puna {
namespace {

/// Merging compares every pair. Clients put top-k first, so this seldom cuts anything.
constexpr size_t most_candidates = 256;
constexpr double least_share = 0.2;

struct Share {
  size_t index;
  std::string_view text;
  bool ends;
  double value;
};

/// Tokens of which one starts another are two ways to write the same text, so the likelier takes both shares.
void merge_spellings(std::vector<Share>& shares) {
  for (Share& shorter : shares) {
    for (Share& longer : shares) {
      if (&shorter == &longer || shorter.value == 0 || longer.value == 0 || shorter.ends || longer.ends) continue;
      if (shorter.text.empty() || !longer.text.starts_with(shorter.text)) continue;
      const bool longer_wins = longer.value > shorter.value;
      (longer_wins ? longer : shorter).value += std::exchange((longer_wins ? shorter : longer).value, 0);
    }
  }
}

/// Of the tokens that end the text, or of the others.
double total(const std::vector<Share>& shares, bool ends) {
  double sum = 0;
  for (const Share& share : shares) sum += share.ends == ends ? share.value : 0;
  return sum;
}

}  // namespace

void keep_confident(Candidates& candidates, const SamplerVocabulary& vocabulary) {
  const Softmax softmax(candidates.logits());
  std::vector<Share> shares;
  for (const size_t index : find_largest(candidates.logits(), most_candidates)) {
    const Token token = candidates.token(index);
    shares.push_back({index, vocabulary.bytes(token), std::ranges::binary_search(vocabulary.ending, token),
                      softmax.probability(index)});
  }
  if (3 * total(shares, true) * static_cast<double>(shares.size()) > total(shares, false)) {
    std::erase_if(shares, [](const Share& share) { return !share.ends; });
  } else {
    merge_spellings(shares);
    std::erase_if(shares, [](const Share& share) { return !share.ends && share.value < least_share; });
    const auto texts = static_cast<double>(std::ranges::count(shares, false, &Share::ends));
    if (texts == 0 && !vocabulary.ending.empty()) return candidates.force(vocabulary.ending.front());
    const double bound = (total(shares, true) + total(shares, false)) / (texts + 1);
    std::erase_if(shares, [&](const Share& share) { return !share.ends && share.value < bound; });
  }
  std::vector<size_t> kept;
  std::vector<std::pair<Token, float>> gains;
  for (const Share& share : shares) {
    if (share.value == 0) continue;
    kept.push_back(share.index);
    gains.emplace_back(candidates.token(share.index), std::log(share.value) - softmax.log_probability(share.index));
  }
  candidates.keep(std::move(kept));
  for (const auto& [token, gain] : gains) candidates.adjust(token, gain);
}

}  // namespace puna
