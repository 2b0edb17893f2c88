#pragma once

#include <string>

#include "layers/network.h"

namespace puna {

float rms_epsilon(const Scope& scope);

/// Scaled by the tensor `name`.weight, and then added to `residual` if there is one.
Value rms_norm(const Scope& scope, const std::string& name, Value input, Value residual = {});

/// The weight of a norm that has none.
Weight ones(const Scope& scope, size_t size);

/// Each of `heads` runs alone, all scaled by the one tensor `name`.weight, or by none if there is no name.
Value head_norm(const Scope& scope, const std::string& name, Value input, size_t heads);

/// Scaled by `name`.weight and shifted by `name`.bias.
Value layer_norm(const Scope& scope, const std::string& name, Value input, bool is_shifted = true);

}  // namespace puna
