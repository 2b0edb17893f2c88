#pragma once

#include "layers/network.h"

namespace puna {

struct FeedForwardOptions {
  Activation activation = Activation::silu;
  Value residual;
};

/// down(activation(up(input)))
Value feed_forward(const Scope& block, Value input, const FeedForwardOptions& options);

/// down(activation(gate(input)) * up(input))
Value gated_feed_forward(const Scope& block, Value input, const FeedForwardOptions& options);

/// A sum of the gated feed-forward networks that a softmax router chooses for each row.
Value mixture_of_experts(const Scope& block, Value input, const FeedForwardOptions& options);

}  // namespace puna
