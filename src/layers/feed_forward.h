#pragma once

#include "layers/network.h"

namespace puna {

enum class Gate : uint8_t {
  none,   // down(activation(up(input)))
  apart,  // down(activation(gate(input)) * up(input))
  fused   // the same, with the gate as the first half of `up`
};

struct FeedForwardOptions {
  Activation activation = Activation::silu;
  Gate gate = Gate::apart;
  Value residual;
};

Value feed_forward(const Scope& block, Value input, const FeedForwardOptions& options);

/// What `down` gets, from the tensors whose names end in `ending`, such as "_shexp".
Value widen(const Scope& block, Value input, size_t width, const FeedForwardOptions& options,
            const std::string& ending);

}  // namespace puna
