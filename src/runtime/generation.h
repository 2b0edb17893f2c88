#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/token.h"
#include "sampling/logits.h"
#include "sampling/settings.h"

// What is asked of a model, and what comes back.
namespace puna {

struct Prompt {
  std::vector<Token> tokens;
  /// Where the next prompt may first differ from this one and its reply; by default, before the last token.
  std::optional<size_t> snapshot_at;
  bool is_continued = true;  // the reply is more of the same text, so its leading space is kept
};

struct ReplyOptions {
  SamplerSettings sampling;
  uint64_t choice = 0;  // see Sampler
  std::optional<size_t> most_tokens;
  std::vector<std::string> stops;
  bool show_special = false;
  std::optional<size_t> top_log_probabilities;  // when set, each token has its own and this many of the best
  /// When set, a full context keeps this many of its first tokens, drops half of the rest and goes on.
  std::optional<size_t> shift_keeping;
};

/// Sent before each step that reads the prompt.
struct PromptProgress {
  size_t total = 0;
  size_t cached = 0;
  size_t done = 0;  // with the cached
};

/// Sent for each token, the one that ends the reply included.
struct ReplyPiece {
  Token token = 0;
  std::string text;  // valid UTF-8; it lags while a character or a stop string may be incomplete
  std::optional<LogProbabilities> log_probabilities;
};

using ReplyEvent = std::variant<PromptProgress, ReplyPiece>;

enum class StopReason : uint8_t { end_token, stop_string, token_limit, context_full, cancelled };

struct ReplySummary {
  using Seconds = std::chrono::duration<double>;

  StopReason reason = StopReason::cancelled;
  std::string stop_string;
  uint64_t seed = 0;
  size_t cached_tokens = 0;
  size_t prompt_tokens = 0;  // without the cached
  size_t generated_tokens = 0;
  size_t shifted_tokens = 0;  // dropped from a full context
  Seconds prompt_time{};
  Seconds generation_time{};  // from the first token to the last
};

}  // namespace puna
