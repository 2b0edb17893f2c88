#pragma once

#include <cstddef>
#include <cstdint>

#include "sampling/candidates.h"

namespace puna {

/// Random numbers that are a function of where they are used, and not of what was drawn before. So batching, pausing
/// and drafting cannot change them, and two models that share the noise tend to choose the same token.
class Noise {
 public:
  enum class Purpose : uint8_t { token, xtc };

  /// `choice` tells apart the replies to one prompt, and `index` counts a reply's tokens.
  Noise(uint64_t seed, uint64_t choice, uint64_t index, Purpose purpose);

  /// Between 0 and 1, and neither.
  double uniform() const;
  /// The index of the candidate whose logit plus its token's Gumbel noise is largest: a draw from their softmax.
  size_t draw(const Candidates& candidates) const;

 private:
  uint64_t key_;
};

}  // namespace puna
