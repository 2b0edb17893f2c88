#pragma once

#include <vector>

#include "layers/network.h"

namespace puna {

/// Rotary positions. A model records each of its kinds once, and all the blocks of that kind share it.
struct Rope {
  Value angles;
  RopePairs pairs = RopePairs::adjacent;
};

/// As the `rope.*` settings and the tensor rope_freqs.weight describe it: plain, linear or YaRN.
Rope scaled_rope(const Scope& model, RopePairs pairs);

/// Without the model's scaling, which blocks with a short window may go without.
Rope plain_rope(const Scope& model, RopePairs pairs, float base);

/// The radians per token of each pair of `columns` rotated columns.
std::vector<double> rope_frequencies(size_t columns, double base);

/// What YaRN multiplies queries and keys by, for a context stretched by `factor`.
double yarn_magnitude(double factor, double strength = 1);

}  // namespace puna
