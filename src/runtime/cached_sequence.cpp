#include "runtime/cached_sequence.h"

#include <algorithm>

namespace puna {

CachedSequence::CachedSequence(Decoder& decoder, size_t most_snapshots)
    : decoder_(&decoder), most_snapshots_(most_snapshots), sequence_(decoder.new_sequence()) {}

void CachedSequence::rewind_to(std::span<const Token> prefix) {
  const auto shared = static_cast<size_t>(std::ranges::mismatch(tokens_, prefix).in1 - tokens_.begin());
  while (!snapshots_.empty() && snapshots_.back().length() > shared) {
    // A window that has moved on in the sequence may still reach back far enough in a snapshot.
    if (!sequence_.can_truncate(shared)) sequence_ = std::move(snapshots_.back());
    snapshots_.pop_back();
  }
  if (sequence_.can_truncate(shared)) {
    sequence_.truncate(shared);
  } else {
    sequence_ = snapshots_.empty() ? decoder_->new_sequence() : snapshots_.back();
  }
  tokens_.resize(sequence_.length());
}

std::span<const float> CachedSequence::append(std::span<const Token> tokens, Wanted wanted) {
  const Chunk chunk{&sequence_, tokens, logits};
  const std::span<const float> result = decoder_->step({&chunk, 1});
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  return result;
}

void CachedSequence::take_snapshot() {
  if (most_snapshots_ == 0 || (!snapshots_.empty() && snapshots_.back().length() == tokens_.size())) return;
  if (snapshots_.size() == most_snapshots_) snapshots_.erase(snapshots_.begin());
  snapshots_.push_back(sequence_);
}

}  // namespace puna
