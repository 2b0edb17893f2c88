#pragma once

#include <cstddef>

#include "sampling/candidates.h"

// The stages that depend on nothing but the logits. Each does nothing at its neutral value, and leaves at least one
// candidate, or `least` of them.
namespace puna {

void keep_top_k(Candidates& candidates, int count);
void keep_top_p(Candidates& candidates, float share, size_t least);
void keep_min_p(Candidates& candidates, float ratio, size_t least);
/// The tokens whose surprise is nearest to the entropy, until they add up to more than `share`.
void keep_typical(Candidates& candidates, float share, size_t least);
void keep_top_n_sigma(Candidates& candidates, float deviations);
/// XTC: of the tokens at least `threshold` likely, only the least likely stays.
void exclude_top_choices(Candidates& candidates, float threshold, size_t least);

/// At 0 or below, only the best stays.
void apply_temperature(Candidates& candidates, float temperature);
/// From `middle - range` when one token is certain to `middle + range` when all are as likely.
float dynamic_temperature(const Candidates& candidates, float middle, float range, float exponent);

/// Mirostat 1: as many tokens as give a surprise of `bits` under the Zipf law that fits the best.
void keep_by_zipf_law(Candidates& candidates, double bits, size_t vocabulary_size);
/// Mirostat 2.
void keep_within_surprise(Candidates& candidates, double bits);

}  // namespace puna
