#pragma once

#include "layers/network.h"

// The layers that mix tokens through a state of a fixed size. Each returns the block's wanted rows.
namespace puna {

/// Mamba-2's: a short convolution, the selective scan and a gated norm.
Value mamba2_mixer(const Scope& block, Value input, Value residual);

/// A short convolution, the gated delta rule and a gated norm. See DeltaRule for `is_tiled`.
Value delta_net(const Scope& block, Value input, Value residual, bool is_tiled);

/// A short convolution between two gates.
Value gated_convolution(const Scope& block, Value input, Value residual);

}  // namespace puna
