#pragma once

#include <functional>

#include "runtime/generation.h"
#include "runtime/loaded_model.h"

namespace puna {

/// A job that makes one reply, and sends its events from the scheduler's thread. Fails at once on a bad prompt.
Job generation_job(const LoadedModel& model, const Prompt& prompt, const ReplyOptions& options,
                   std::function<void(ReplyEvent)> send);

/// Runs one such job on this thread, and throws its failure. The listener returns false to cancel. What was computed
/// until then stays cached.
ReplySummary generate(LoadedModel& model, const Prompt& prompt, const ReplyOptions& options,
                      const std::function<bool(const ReplyEvent&)>& listener);

}  // namespace puna
