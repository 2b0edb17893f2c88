#pragma once

#include "engine/draft_source.h"
#include "engine/prefix_tree.h"

namespace puna {

/// A small model with the same tokens, whose choices serve as drafts. It has a cache of its own.
class DraftModel final : public DraftSource {
 public:
  explicit DraftModel(Decoder& decoder) : decoder_(decoder) {}

  /// A job that is far ahead of this model takes several calls to catch up with.
  void propose(std::span<ActiveJob* const> jobs, const Take& take) override;
  /// Moves the job's state here into the cache.
  void release(ActiveJob& job) override;

 private:
  bool add_chunk(Sequence& sequence, std::span<const Token> tokens, Wanted wanted);
  std::vector<ActiveJob*> run(std::span<ActiveJob* const> jobs, const Take& take);

  Decoder& decoder_;
  PrefixTree prefixes_;
  std::vector<Chunk> chunks_;
  std::vector<Token> inputs_;  // of the chunks
};

}  // namespace puna
