#pragma once

#include "engine/draft_source.h"

namespace puna {

/// The model's own head for the token after the next. Its keys lie in the same blocks as the model's, so they are
/// forked, cached and saved with those. A key depends on the token after its own, so the last of a cached prefix may be
/// for another continuation, which can only make a draft worse.
class DraftHead final : public DraftSource {
 public:
  explicit DraftHead(Decoder& decoder) : decoder_(decoder) {}

  void propose(std::span<ActiveJob* const> jobs, const Take& take) override;
  /// Gives the head the rows that the step has added.
  void follow(std::list<ActiveJob>& jobs) override;
  void release(ActiveJob& job) override { job.drafting.hidden.clear(); }

 private:
  bool reserve(Sequence& sequence, size_t count);
  void draft(std::vector<ActiveJob*> jobs, const Take& take);

  Decoder& decoder_;
  std::vector<HeadChunk> chunks_;
  std::vector<Token> tokens_;  // these two are the chunks' inputs
  std::vector<float> hidden_;
};

}  // namespace puna
