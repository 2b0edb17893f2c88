#pragma once

#include <span>
#include <string>
#include <vector>

#include "layers/network.h"

namespace puna {

/// The tensor `name`.weight, and `name`.bias if there is one.
Projection load_projection(const Scope& scope, const std::string& name, size_t input_width, size_t output_width,
                           Activation activation = Activation::none);

/// The same for a tensor that holds several projections, one after another. With `groups`, that is so in each of as
/// many equal runs of its rows, and the widths are those of one run.
std::vector<Projection> load_fused_projections(const Scope& scope, const std::string& name, size_t input_width,
                                               std::span<const size_t> output_widths, size_t groups = 1);

/// The input times such a projection, whose tensor gives its width.
Value project(const Scope& scope, const std::string& name, Value input, Activation activation = Activation::none);

/// A matrix for each head. Some files have them as one, with the heads' rows one after another.
Weight load_heads(const Scope& scope, std::string_view name, size_t heads, size_t rows, size_t columns);

/// What a block adds to a projection that it shares with others, through `name`_lora_a and `name`_lora_b. Empty if it
/// has none.
Value low_rank_update(const Scope& block, const std::string& name, Value input, size_t output_width);

/// A weight that is a rearrangement of another, and keeps its multipliers.
Weight part_of(const Weight& whole, Tensor part);

/// The last projection of a layer, back to the model's width, added to `residual` if there is one.
Value project_back(const Scope& scope, const std::string& name, Value input, Value residual);

}  // namespace puna
