#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/token.h"
#include "base/units.h"
#include "chat/call_reader.h"
#include "engine/job.h"
#include "sampling/logits.h"
#include "sampling/settings.h"

// What is asked of a model, and what comes back.
namespace puna {

struct Prompt {
  std::vector<Token> tokens;
  /// Where the next prompt may first differ from this one and its reply; by default, before the last token.
  std::optional<size_t> snapshot_at;
  bool is_continued = true;  // the reply is more of the same text, so its leading space is kept
  ReasoningStart reasoning = ReasoningStart::possible;
  std::vector<PlacedImage> images;
};

/// Where the reasoning at the start of a reply goes. Unless it is `unparsed`, stop strings apply only after it.
enum class ReasoningFormat : uint8_t { unparsed, in_text, apart, both };

struct ReplyOptions {
  SamplerSettings sampling;
  uint64_t choice = 0;  // see Sampler
  std::optional<size_t> most_tokens;
  std::vector<std::string> stops;
  bool show_special = false;
  std::optional<size_t> top_log_probabilities;  // when set, each token has its own and this many of the best
  bool are_after_sampling = false;              // those figures are among the tokens that the sampler's stages leave
  bool scores_prompt = false;                   // the prompt's tokens get them too
  ReasoningFormat reasoning = ReasoningFormat::unparsed;
  std::optional<size_t> reasoning_budget;   // in tokens
  std::string budget_message;               // ends reasoning that is cut short
  std::shared_ptr<const ReplyRules> rules;  // from `chat_rules` or `text_rules`; by default, none but think tags
  // For completing code: end at a line that is indented less, and at the first line's end after this time.
  size_t least_indentation = 0;
  std::optional<Seconds> most_time;
  JobOptions job;
};

/// What a reply has cost so far.
struct Usage {
  size_t cached_tokens = 0;
  size_t prompt_tokens = 0;  // without the cached
  size_t generated_tokens = 0;
  size_t drafted_tokens = 0;  // these two are known at the end
  size_t accepted_tokens = 0;
  Seconds queue_time{};
  Seconds prompt_time{};
  Seconds generation_time{};  // from the first token to the last

  size_t input_tokens() const { return cached_tokens + prompt_tokens; }
  /// Tokens a second, or 0. The first token of a reply comes from the prompt's last step, and is not counted.
  double prompt_rate() const;
  double generation_rate() const;
};

/// "1 token", "2 tokens"
std::string count_tokens(size_t count);
/// "[prompt: 12 tokens (30 cached), 410.2/s; reply: 45 tokens, 61.0/s]"
std::string describe_speed(const Usage& usage);

/// Sent for each token, the one that ends the reply included.
struct ReplyPiece {
  Token token = 0;
  std::string text;          // valid UTF-8; it lags while a character, a tag or a stop string may be incomplete
  size_t preamble_size = 0;  // how much of that is reasoning and its markers
  std::string reasoning;
  std::vector<CallPiece> calls;
  std::optional<LogProbabilities> log_probabilities;
  Usage usage;
};

/// Sent, on request, for each token of the prompt but the first.
struct PromptScore {
  LogProbabilities log_probabilities;
};

enum class StopReason : uint8_t { end_token, stop_string, token_limit, context_full, cancelled };

/// Always sent, and last.
struct ReplySummary {
  StopReason reason = StopReason::cancelled;
  std::string stop_string;
  uint64_t seed = 0;
  Usage usage;
  JobEnd end;
};

using ReplyEvent = std::variant<PromptProgress, PromptScore, ReplyPiece, ReplySummary>;

}  // namespace puna
