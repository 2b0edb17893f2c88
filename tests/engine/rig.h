#pragma once

#include <array>
#include <map>

#include "backends/devices.h"
#include "engine/scheduler.h"
#include "engine/tiny_models.h"
#include "models/model.h"

namespace puna::testing {

/// Generates greedily, and keeps every logit that it is given.
struct Recording final : Listener {
  void report(const PromptProgress& progress) override { cached = progress.cached; }

  std::optional<Token> accept(size_t index, std::span<const float> row) override {
    logits.insert(logits.end(), row.begin(), row.end());
    if (index + 1 < prompt_size) return std::nullopt;
    if (fails) throw std::runtime_error("the listener failed");
    tokens.push_back(static_cast<Token>(std::ranges::max_element(row) - row.begin()));
    return tokens.size() < length ? std::optional(tokens.back()) : std::nullopt;
  }

  size_t most_drafts() const { return length - tokens.size() - 1; }
  size_t count_possible(std::span<const Token> drafts) override { return std::min(drafts.size(), most_drafts()); }
  std::vector<Token> foresee() override {
    if (foreseen.empty()) return {};
    const auto rest = std::span(foreseen).subspan(tokens.size(), most_drafts());
    return {rest.begin(), rest.end()};
  }
  std::optional<Guess> guess(std::span<const Token> drafts, std::span<const float> row) override {
    if (drafts.size() == most_drafts()) return std::nullopt;
    if (drafts.empty()) first_guesses[tokens.size()].assign(row.begin(), row.end());
    if (!guessed.empty()) return Guess{guessed[tokens.size() + drafts.size()], 1};
    return Guess{static_cast<Token>(std::ranges::max_element(row) - row.begin()), 1};
  }

  void end(const JobEnd& how) override { ending = how; }

  size_t prompt_size = 0;
  size_t length = 0;
  bool fails = false;
  std::vector<Token> foreseen;                         // for each token of the reply
  std::vector<Token> guessed;                          // the same, whatever the logits of a draft say
  std::map<size_t, std::vector<float>> first_guesses;  // their logits, by the tokens of the reply so far
  std::shared_ptr<JobControl> control = std::make_shared<JobControl>();
  size_t cached = 0;
  std::vector<Token> tokens;
  std::vector<float> logits;
  std::optional<JobEnd> ending;
};

struct RigOptions {
  size_t concurrency = 4;
  size_t pool_tokens = 8192;
  size_t cache_bytes = SIZE_MAX;
  CacheTypes types;
  DraftOptions drafts;
  bool drafts_by_head = false;
};

/// A scheduler over a tiny model.
class Rig {
 public:
  static constexpr size_t context = 320;

  explicit Rig(const std::string& model, const RigOptions& options = {})
      : device_(make_cpu_device({.threads = 1})),
        own_decoder_(std::in_place,
                     record_model(open_tiny_model(model), context, options.types, options.drafts_by_head),
                     std::array{device_.get()}, limits(options)),
        decoder_(*own_decoder_),
        scheduler_(decoder_, scheduler_options(options)) {}

  /// The decoder has the limits for those options.
  Rig(Decoder& decoder, const RigOptions& options)
      : decoder_(decoder), scheduler_(decoder_, scheduler_options(options)) {}

  static DecoderLimits limits(const RigOptions& options) {
    return {.context = context,
            .batch_tokens = 48,
            .sequences = options.concurrency + 8,
            .pool_tokens = options.pool_tokens};
  }

  Scheduler& operator*() { return scheduler_; }
  Scheduler* operator->() { return &scheduler_; }

  std::shared_ptr<Recording> submit(const std::vector<Token>& prompt, size_t length, Job job = {}) {
    const auto recording = std::make_shared<Recording>();
    recording->prompt_size = prompt.size();
    recording->length = length;
    job.tokens = prompt;
    if (const std::optional<Token> start = decoder_.reply_start())
      job.tokens[std::min<size_t>(prompt.size() - 1, 30)] = *start;
    job.listener = recording;
    job.control = recording->control;
    scheduler_.submit(std::move(job));
    return recording;
  }

  std::shared_ptr<Recording> run(const std::vector<Token>& prompt, size_t length = 1, Job job = {}) {
    const auto recording = submit(prompt, length, std::move(job));
    scheduler_.run_until_idle();
    return recording;
  }

  /// With nothing from the cache.
  std::vector<float> logits_alone(const std::vector<Token>& prompt, size_t length, Wanted wanted = Wanted::last) {
    return run(prompt, length, {.wanted = wanted, .options = {.reuses_cache = false}})->logits;
  }

 private:
  SchedulerOptions scheduler_options(const RigOptions& options) {
    DraftOptions drafts = options.drafts;
    if (decoder_.has_head()) drafts.model = &decoder_;
    return {.concurrency = options.concurrency,
            .cache_bytes = options.cache_bytes,
            .snapshot_interval = 100,
            .drafts = drafts};
  }

  std::unique_ptr<Device> device_;
  std::optional<Decoder> own_decoder_;
  Decoder& decoder_;
  Scheduler scheduler_;
};

}  // namespace puna::testing
