#pragma once

#include <functional>
#include <span>

#include "runtime/cached_sequence.h"
#include "runtime/generation.h"
#include "runtime/loaded_model.h"

namespace puna {

/// Generates one reply after another, and never computes again what a prompt shares with the last and its reply.
class Session {
 public:
  /// Returns false to cancel. What was computed until then stays cached.
  using Listener = std::function<bool(const ReplyEvent&)>;

  explicit Session(LoadedModel& model);

  ReplySummary generate(const Prompt& prompt, const ReplyOptions& options, const Listener& listener);

 private:
  /// Returns the logits after the prompt, or none when cancelled.
  std::span<const float> read(const Prompt& prompt, const Listener& listener, ReplySummary& summary);
  std::span<const float> shift(Token next, size_t keep, const Listener& listener, ReplySummary& summary);

  LoadedModel* model_;
  CachedSequence sequence_;
};

}  // namespace puna
