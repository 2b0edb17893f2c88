#include "sampling/noise.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "sampling/logits.h"

namespace puna {
namespace {

/// Output number `counter` of the SplitMix64 generator that starts from `key`.
uint64_t mix(uint64_t key, uint64_t counter) {
  uint64_t bits = key + (counter + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

double to_uniform(uint64_t bits) { return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52; }

}  // namespace

Noise::Noise(uint64_t seed, uint64_t choice, uint64_t index, Purpose purpose)
    : key_(mix(mix(mix(mix(seed, 0), choice), index), static_cast<uint64_t>(purpose))) {}

double Noise::uniform() const { return to_uniform(key_); }

size_t Noise::draw(const Candidates& candidates) const {
  const std::span<const float> logits = candidates.logits();
  size_t winner = find_best(logits);
  const double largest = logits[winner];
  double best = -INFINITY;
  for (size_t index = 0; index < logits.size(); ++index) {
    const uint64_t bits = mix(key_, static_cast<uint64_t>(candidates.token(index)));
    const double logit = logits[index] - largest;
    // The noise is below -log(u), which the leading zeros bound, so most tokens lose without a logarithm.
    if (logit + (std::countl_zero(bits) + 1) * std::numbers::ln2 <= best) continue;
    if (const double score = logit - std::log(-std::log1p(-to_uniform(bits))); score > best) {
      best = score;
      winner = index;
    }
  }
  return winner;
}

}  // namespace puna
