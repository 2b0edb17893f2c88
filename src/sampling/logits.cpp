#include "sampling/logits.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "base/error.h"
#include "base/lanes.h"

namespace puna {
namespace {

constexpr size_t block = 8 * lanes;
using Masks = int32_t __attribute__((vector_size(lanes * sizeof(float))));

bool is_block_within(const float* values, float bound) {
  Masks within = ~Masks{};
#pragma GCC unroll 8
  for (size_t offset = 0; offset < block; offset += lanes) within &= load_floats(values + offset) <= bound;
  return (within[0] & within[1] & within[2] & within[3]) != 0;
}

/// Calls `visit(index)` for each value that is above `bound` or is a NaN. The visitor may raise the bound. Few values
/// pass, so whole blocks are ruled out at once.
template <typename Visit>
void visit_above(std::span<const float> values, const float& bound, const Visit& visit) {
  for (size_t start = 0; start < values.size(); start += block) {
    const size_t end = std::min(start + block, values.size());
    if (end - start == block && is_block_within(&values[start], bound)) continue;
    for (size_t index = start; index < end; ++index) {
      if (!(values[index] <= bound)) visit(index);
    }
  }
}

}  // namespace

void require_numbers(std::span<const float> logits, std::span<const Token> tokens) {
  visit_above(logits, FLT_MAX, [&](size_t index) {
    fail("the model computed {} as the logit of token {}; its weights or settings are damaged",
         std::isnan(logits[index]) ? "NaN" : "infinity", tokens.empty() ? static_cast<Token>(index) : tokens[index]);
  });
}

std::vector<size_t> find_largest(std::span<const float> values, size_t count) {
  if (count == 0) return {};
  count = std::min(count, values.size());
  const auto is_better = [&](size_t left, size_t right) {
    return values[left] != values[right] ? values[left] > values[right] : left < right;
  };
  std::vector<size_t> best;
  best.reserve(std::min(2 * count, values.size()));
  float bound = -INFINITY;
  const auto cut = [&] {
    std::ranges::nth_element(best, best.begin() + static_cast<ptrdiff_t>(count - 1), is_better);
    best.resize(count);
    bound = values[best.back()];
  };
  visit_above(values, bound, [&](size_t index) {
    best.push_back(index);
    if (best.size() == 2 * count) cut();
  });
  if (best.size() > count) cut();
  std::ranges::sort(best, is_better);
  return best;
}

std::vector<size_t> find_at_least(std::span<const float> values, float least) {
  std::vector<size_t> found;
  visit_above(values, std::nextafter(least, -INFINITY), [&](size_t index) { found.push_back(index); });
  return found;
}

size_t find_best(std::span<const float> logits) {
  const std::vector<size_t> best = find_largest(logits, 1);
  if (best.empty()) fail_usage("no token can be chosen, since every one is banned");
  return best[0];
}

Softmax::Softmax(std::span<const float> logits) : logits_(logits), largest_(logits[find_best(logits)]) {
  // A million tokens this far below the best add less to the sum than a float can show.
  constexpr float negligible = 32;
  double sum = 0;
  double weighted = 0;
  visit_above(logits, std::nextafter(largest_ - negligible, -INFINITY), [&](size_t index) {
    const float shifted = logits[index] - largest_;
    const double weight = std::exp(shifted);
    sum += weight;
    weighted += weight * shifted;
  });
  log_sum_ = std::log(sum);
  entropy_ = log_sum_ - weighted / sum;
}

double Softmax::probability(size_t index) const { return std::exp(log_probability(index)); }

LogProbabilities log_probabilities(std::span<const float> logits, Token chosen, size_t top_count) {
  require_numbers(logits);
  const Softmax softmax(logits);
  LogProbabilities result{.chosen = static_cast<float>(softmax.log_probability(static_cast<size_t>(chosen)))};
  for (const size_t index : find_largest(logits, top_count)) {
    result.top.push_back({static_cast<Token>(index), static_cast<float>(softmax.log_probability(index))});
  }
  return result;
}

}  // namespace puna
