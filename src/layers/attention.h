#pragma once

#include <optional>

#include "layers/network.h"
#include "layers/rope.h"

namespace puna {

/// Of queries and keys, before they are rotated.
enum class HeadNorms : uint8_t { none, each, together };

struct AttentionOptions {
  Rope rope;
  HeadNorms head_norms = HeadNorms::none;
  size_t window = 0;           // 0 for none
  std::optional<float> scale;  // where no setting gives one; by default 1 / sqrt(key size)
  float cap = 0;               // on the scores
  bool has_sinks = false;
  bool is_gated = false;           // each query is followed by a gate for its head's output
  bool normalizes_values = false;  // and takes them from the keys' projection if they have none
  bool sees_whole_images = false;  // a row of an image attends to that image's later rows too
  /// If it is set and has a stream, the block attends to that and has no keys of its own. If empty, it gets the
  /// block's.
  std::optional<Stream>* shared = nullptr;
  Value residual;
};

/// Self-attention with grouped heads. Returns the block's wanted rows.
Value attention(const Scope& block, Value input, const AttentionOptions& options);

/// The block's sliding window, or 0. The settings either list the blocks that have it, or give a period at which a
/// block goes without, which is the last of the period unless `first_goes_without`. `period` stands in when they do
/// neither, and 0 gives it to every block.
size_t sliding_window(const Scope& block, size_t period = 0, bool first_goes_without = false);

/// An encoder's settings give the width of a window that lies to both sides of a token.
constexpr size_t to_both_sides(size_t width) { return width == 0 ? 0 : width / 2 + 1; }

/// Whether a block has the window, at such a period.
constexpr bool slides_at_period(size_t block, size_t period) { return period == 0 || (block + 1) % period != 0; }

}  // namespace puna
