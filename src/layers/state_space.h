#pragma once

#include "layers/network.h"

namespace puna {

/// Mamba-2's mixer: a short convolution, the selective scan and a gated norm. Returns the block's wanted rows.
Value mamba2_mixer(const Scope& block, Value input, Value residual);

}  // namespace puna
