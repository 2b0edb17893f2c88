#pragma once

#include <functional>

#include "base/units.h"
#include "engine/active_job.h"
#include "engine/prefix_tree.h"

namespace puna {

/// A small model with the same tokens, whose choices serve as drafts. It has a cache of its own.
class DraftModel {
 public:
  /// Takes the logits after a job's drafts. True if it added another, and wants the logits after that.
  using Take = std::function<bool(ActiveJob&, std::span<const float>)>;

  explicit DraftModel(Decoder& decoder) : decoder_(decoder) {}

  /// Goes on with all the jobs side by side. One that is far ahead of this model takes several calls to catch up with.
  void propose(std::span<ActiveJob* const> jobs, const Take& take);
  /// Moves the job's state here into the cache.
  void release(ActiveJob& job);
  /// Of one of its steps.
  double seconds() const { return seconds_; }

 private:
  bool add_chunk(Sequence& sequence, std::span<const Token> tokens, Wanted wanted);
  std::vector<ActiveJob*> run(std::span<ActiveJob* const> jobs, const Take& take);

  Decoder& decoder_;
  PrefixTree prefixes_;
  std::vector<Chunk> chunks_;
  std::vector<Token> inputs_;  // of the chunks
  double seconds_ = 0;
};

}  // namespace puna
