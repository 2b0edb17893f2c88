#pragma once

#include <optional>

#include "layers/network.h"
#include "layers/rope.h"

namespace puna {

struct AttentionOptions {
  Rope rope;
  bool head_norms = false;     // of each query and key, before they are rotated
  size_t window = 0;           // 0 for none
  std::optional<float> scale;  // where no setting gives one; by default 1 / sqrt(key size)
  Value residual;
};

/// Self-attention with grouped heads and a stream of its own. Returns the block's wanted rows.
Value attention(const Scope& block, Value input, const AttentionOptions& options);

/// The block's sliding window, or 0. The settings either list the blocks that have it, or give a period at which a
/// block goes without. `period` stands in when they do neither, and 0 gives it to every block.
size_t sliding_window(const Scope& block, size_t period = 0);

/// Whether a block has the window, at such a period.
constexpr bool slides_at_period(size_t block, size_t period) { return period == 0 || (block + 1) % period != 0; }

}  // namespace puna
