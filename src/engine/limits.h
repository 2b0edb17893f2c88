#pragma once

#include <cstddef>
#include <cstdint>

namespace puna {

/// Prompt tokens in a step that others wait on, or whose logits are all wanted: enough to keep the multipliers busy,
/// and few enough that replies flow.
inline constexpr size_t mixed_tokens = 64;

/// In one step, of all its sequences together.
inline constexpr size_t most_step_drafts = 64;
/// Sequences of a recurrent model that may draft in one step, since each needs a second state.
inline constexpr size_t most_draft_forks = 4;

struct DecoderLimits {
  size_t context = 0;             // tokens in a sequence; the program was recorded for as many
  size_t batch_tokens = 512;      // tokens in a step
  size_t sequences = 1;           // alive at once, forks and snapshots included
  size_t pool_tokens = 0;         // in all of them together; 0 for a whole context in each
  size_t output_rows = SIZE_MAX;  // of a step, whose results are wanted
  /// A GPU's weights make room for the state of so many sequences. The others get what is left.
  size_t sure_sequences = SIZE_MAX;
  size_t promised_bytes = 0;  // of the host's free memory, which another program has yet to touch
};

}  // namespace puna
