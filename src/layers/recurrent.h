#pragma once

#include "layers/network.h"

// The layers that mix tokens through a state of a fixed size. Each returns the block's wanted rows.
namespace puna {

/// The first Mamba's: a short convolution, and a scan in which each cell decays at its own rate.
Value mamba_mixer(const Scope& block, Value input, Value residual);

/// Mamba-2's: a short convolution, the selective scan, a gate and mostly a norm.
Value mamba2_mixer(const Scope& block, Value input, Value residual, bool has_norm = true);

/// A short convolution, the gated delta rule and a gated norm. See DeltaRule for `is_tiled`.
Value delta_net(const Scope& block, Value input, Value residual, bool is_tiled);

/// Kimi's form of it, in which each cell decays at its own rate.
Value cell_delta_net(const Scope& block, Value input, Value residual);

/// A short convolution between two gates.
Value gated_convolution(const Scope& block, Value input, Value residual);

}  // namespace puna
