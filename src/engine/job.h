#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/decoder.h"

// What the scheduler is asked to do, and how it answers.
namespace puna {

struct PromptProgress {
  size_t total = 0;
  size_t cached = 0;
  size_t done = 0;  // with the cached
};

struct JobEnd {
  std::exception_ptr failure;
  size_t shifted_tokens = 0;  // dropped from a full context
  size_t slot = 0;
  size_t drafted_tokens = 0;
  size_t accepted_tokens = 0;  // of those
};

struct Guess {
  Token token = 0;
  double probability = 0;
};

/// Takes the model's outputs for one sequence. All its calls come from the thread that steps the scheduler.
class Listener {
 public:
  virtual ~Listener() = default;
  /// When the job starts, and after each step that reads its prompt. The first call must not throw.
  virtual void report(const PromptProgress& /*progress*/) {}
  /// The output of the token at `index`, once for each that is wanted. For the last token, it may return the next.
  /// An exception ends this job alone.
  virtual std::optional<Token> accept(size_t index, std::span<const float> row) = 0;
  /// Output::source_keys, for a job that `wants_source_keys` and whose source was not cached.
  virtual void accept_source_keys(std::span<const float> /*keys*/) {}
  /// How many of the largest logits would give the same next token as all of them.
  virtual size_t largest_needed() { return SIZE_MAX; }
  /// In place of `accept` for the last token, with at least so many. The tokens are in ascending order.
  virtual std::optional<Token> accept_largest(std::span<const Token> /*tokens*/, std::span<const float> /*logits*/) {
    return std::nullopt;
  }

  // For drafts, which change no token. Each counts from the last token that `accept` gave.
  /// Tokens that must come next, or whose bytes must.
  virtual std::vector<Token> foresee() { return {}; }
  /// How many of these might come next, each with another after it.
  virtual size_t count_possible(std::span<const Token> drafts) { return drafts.size(); }
  /// The token that it would take after the drafts, if these were the model's logits.
  virtual std::optional<Guess> guess(std::span<const Token> /*drafts*/, std::span<const float> /*logits*/) {
    return std::nullopt;
  }

  /// Always the last call, whether the job is done, cancelled or has failed.
  virtual void end(const JobEnd& end) = 0;
};

/// Shared by the jobs of one request. Any thread may set these. They are seen before the next step.
struct JobControl {
  std::atomic<bool> is_cancelled = false;
  std::atomic<bool> is_held = false;  // its reader has fallen behind
};

struct JobOptions {
  std::optional<size_t> most_drafts;  // in a step, if fewer than the scheduler allows
  bool reuses_cache = true;
  /// When set, a full context keeps this many of its first tokens, drops half of the rest and goes on.
  std::optional<size_t> shift_keeping;
  /// A label under which its tokens are remembered. By default, the lowest that no running job has.
  std::optional<size_t> slot;
  AdapterScales adapter_scales;
};

struct Job {
  std::vector<Token> tokens;  // valid, not empty, and within the context
  std::vector<int32_t> segments;
  Output output = Output::logits;
  Wanted wanted = Wanted::last;
  size_t first_wanted = 0;                             // with Wanted::all
  std::shared_ptr<const std::vector<float>> features;  // of a source that is not text; see Program
  std::vector<PlacedImage> images;                     // in the order of their places
  bool wants_source_keys = false;
  std::optional<size_t> snapshot_at;  // where a later prompt is likely to part from this one
  JobOptions options;
  std::shared_ptr<Listener> listener;
  std::shared_ptr<JobControl> control = std::make_shared<JobControl>();
};

}  // namespace puna
