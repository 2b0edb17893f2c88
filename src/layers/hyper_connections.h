#pragma once

#include <functional>
#include <string>

#include "layers/network.h"

// In place of one residual, a model carries several side by side. Each layer reads a mixture of them and adds to each,
// in shares that depend on the token.
namespace puna {

/// They all start as the embedding.
Value spread_residuals(const Scope& model, Value hidden);

/// Around a layer, by the tensors `name`_fn, `name`_base and `name`_scale. With rounds of Sinkhorn in the settings, the
/// residuals are mixed among themselves too.
Value hyper_connected(const Scope& block, const std::string& name, Value residuals,
                      const std::function<Value(Value)>& layer);

/// Back to one, after the last block.
Value gather_residuals(const Scope& model, Value residuals);

}  // namespace puna
