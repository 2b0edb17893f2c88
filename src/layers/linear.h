#pragma once

#include <span>
#include <string>
#include <vector>

#include "layers/network.h"

namespace puna {

/// The tensor `name`.weight, and `name`.bias if there is one.
Projection load_projection(const Scope& scope, const std::string& name, size_t input_width, size_t output_width);

/// The same for a tensor that holds several projections, one after another. With `groups`, that is so in each of as
/// many equal runs of its rows, and the widths are those of one run.
std::vector<Projection> load_fused_projections(const Scope& scope, const std::string& name, size_t input_width,
                                               std::span<const size_t> output_widths, size_t groups = 1);

/// A weight that is a rearrangement of another, and keeps its multipliers.
Weight part_of(const Weight& whole, Tensor part);

/// The last projection of a layer, back to the model's width, added to `residual` if there is one.
Value project_back(const Scope& scope, const std::string& name, Value input, Value residual);

}  // namespace puna
