#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/decoder.h"

namespace puna {

/// A sequence that knows its tokens, so that the next prompt pays only for where it differs.
class CachedSequence {
 public:
  /// The decoder needs room for `1 + most_snapshots` sequences.
  CachedSequence(Decoder& decoder, size_t most_snapshots);

  std::span<const Token> tokens() const { return tokens_; }

  /// Goes back to the longest start of `prefix` whose state is still known.
  void rewind_to(std::span<const Token> prefix);
  /// One step. Returns the logits after the last token, if they are wanted, until the decoder's next step.
  std::span<const float> append(std::span<const Token> tokens, Wanted wanted);
  /// Keeps the present state in place of the oldest, for a model whose state cannot be truncated to here later.
  void take_snapshot();

 private:
  Decoder* decoder_;
  size_t most_snapshots_;
  std::vector<Token> tokens_;
  Sequence sequence_;
  std::vector<Sequence> snapshots_;  // of starts of the tokens, shortest first
};

}  // namespace puna
