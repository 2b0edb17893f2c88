#pragma once

#include <vector>

#include "layers/network.h"

namespace puna {

/// Rotary positions. A model records each of its kinds once, and all the blocks of that kind share it.
struct Rope {
  Value angles;
  RopePairs pairs = RopePairs::adjacent;
  Value query_scales;  // [tokens, 1], where queries grow with their position
};

/// What GGUF leaves to the architecture.
struct YarnHabits {
  bool rounds_range = true;         // of the pairs that are blended
  bool scales_whole_heads = false;  // the attention layer applies the magnitude, if a setting gives its strength
};

/// How `rope.dimension_sections` shares the pairs among time, an image's rows and its columns. A token of text has the
/// same position on each.
enum class RopeSections : uint8_t { none, in_runs, in_turn };

/// As the `rope.*` settings and the tensors of factors describe it: plain, linear, YaRN or LongRoPE.
Rope scaled_rope(const Scope& model, RopePairs pairs, const YarnHabits& habits = {},
                 RopeSections sections = RopeSections::none);

/// The angles of pairs that each follow one of several positions, which `axes` names by its index.
Value record_axial_angles(const Scope& model, std::span<const Value> positions, std::span<const size_t> axes,
                          const std::vector<double>& frequencies, double magnitude = 1);

/// For blocks with a short window, which go without the model's scaling.
Rope window_rope(const Scope& model, RopePairs pairs, float usual_base);

/// For a layer that rotates in its own way: the scaled frequencies of another base, and the angles of any frequencies.
std::vector<double> scaled_frequencies(const Scope& model, double base, const YarnHabits& habits = {});
Value record_angles(const Scope& model, const std::vector<double>& frequencies, double magnitude = 1, size_t lag = 0);

/// The radians per token of each pair of `columns` rotated columns.
std::vector<double> rope_frequencies(size_t columns, double base);

/// What YaRN multiplies queries and keys by, for a context stretched by `factor`.
double yarn_magnitude(double factor, double strength = 1);

}  // namespace puna
