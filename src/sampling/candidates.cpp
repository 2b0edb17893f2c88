#include "sampling/candidates.h"

#include <algorithm>
#include <cfloat>

#include "sampling/logits.h"

namespace puna {

Candidates::Candidates(std::span<const float> row, std::span<const Token> tokens)
    : row_(row), tokens_(tokens.begin(), tokens.end()) {
  require_numbers(row, tokens);
}

std::span<float> Candidates::own_logits() {
  if (logits_.empty()) logits_.assign(row_.begin(), row_.end());
  return logits_;
}

void Candidates::keep(std::vector<size_t> indexes) {
  if (indexes.empty()) indexes = {find_best(logits())};
  if (!std::ranges::is_sorted(indexes)) std::ranges::sort(indexes);
  std::vector<float> kept_logits(indexes.size());
  std::vector<Token> kept_tokens(indexes.size());
  std::ranges::transform(indexes, kept_logits.begin(), [&](size_t index) { return logits()[index]; });
  std::ranges::transform(indexes, kept_tokens.begin(), [&](size_t index) { return token(index); });
  logits_ = std::move(kept_logits);
  tokens_ = std::move(kept_tokens);
}

void Candidates::divide(float divisor) {
  for (float& logit : own_logits()) logit = std::min(logit / divisor, FLT_MAX);
}

void Candidates::adjust(Token token, float offset, float if_positive, float if_negative) {
  const auto index =
      static_cast<size_t>(tokens_.empty() ? token : std::ranges::lower_bound(tokens_, token) - tokens_.begin());
  if (index >= size() || this->token(index) != token) return;
  float& logit = own_logits()[index];
  logit = std::min(logit * (logit > 0 ? if_positive : if_negative) + offset, FLT_MAX);
}

}  // namespace puna
