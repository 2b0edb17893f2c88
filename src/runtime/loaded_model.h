#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "chat/chat_template.h"
#include "chat/reply_syntax.h"
#include "engine/memory_plan.h"
#include "engine/scheduler.h"
#include "formats/checkpoint.h"
#include "layers/pooling.h"
#include "runtime/draft_loading.h"
#include "runtime/hardware.h"
#include "runtime/model_changes.h"
#include "runtime/sight.h"
#include "runtime/team.h"
#include "sampling/settings.h"
#include "sampling/vocabulary.h"
#include "speech/model.h"
#include "text/tokenizer.h"

namespace puna {

struct LoadOptions {
  size_t context = 0;           // 0 for the trained one
  bool fit = true;              // shrink the trained context to what memory holds
  size_t least_context = 4096;  // but not below this
  size_t batch_tokens = 512;
  HardwareOptions hardware;

  size_t concurrency = 1;
  size_t pool_tokens = 0;  // 0 for a context for each concurrent job and the cache, or what fits
  size_t cache_bytes = 0;  // of finished jobs, beyond one context
  size_t snapshots = 4;    // of a windowed or recurrent model
  size_t snapshot_interval = SchedulerOptions().snapshot_interval;
  CacheTypes cache_types;
  bool saves_state = false;  // take the fingerprint that saved states need, which reads all weights once more

  DraftOptions drafts{.most = 16};  // without its model
  DraftModelOptions draft_model;
  // The kinds that the user allows, whatever the order of the flags.
  bool drafts_at_all = true;
  bool drafts_by_model = true;
  bool drafts_by_head = false;  // the model's own, if there is no draft model

  ProjectorOptions projector;

  ModelChanges changes;

  bool may_transcribe = false;  // otherwise a speech model is refused
  bool chat = true;             // false leaves the template unread
  std::string chat_template;    // Jinja source, instead of the model's own
  bool needs_template = false;  // a model that generates and has none gets ChatML
};

struct ModelFacts {
  size_t trained_context = 0;
  size_t parameters = 0;
  size_t bytes = 0;
  int vocabulary_kind = 0;  // as llama.cpp numbers them
  Pooling pooling = Pooling::none;
  std::string ranking_template;  // of a decoder that ranks: a prompt with {query} and {document} in it
};

/// Each may need several jobs, for the beams of its search.
constexpr size_t transcriptions_at_once(size_t concurrency) { return std::max<size_t>(concurrency / 4, 1); }

/// An input is longer than the context allows.
class ContextError : public Error {
 public:
  ContextError(const std::string& message, size_t input_tokens) : Error(message), tokens(input_tokens) {}
  size_t tokens;
};

/// A model that is ready for jobs. One thread at a time may use its scheduler, and any number its const methods.
class LoadedModel {
 public:
  LoadedModel(Checkpoint checkpoint, LoadOptions options);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  /// Empty when the model has none and none was given.
  const std::optional<ChatTemplate>& chat_template() const { return chat_template_; }
  const std::string& template_source() const { return template_source_; }
  /// Whether the template is the one that the model was trained with.
  bool has_own_template() const { return has_own_template_; }
  /// Whether ChatML stands in, since neither the model nor the user had a template.
  bool has_stand_in_template() const { return has_stand_in_template_; }

  ReplySyntax syntax() const { return chat_template_ ? chat_template_->syntax() : ReplySyntax(); }
  /// The first call takes a moment.
  const grammar::TokenIndex& token_index() const;

  const SamplerSettings& sampler_defaults() const { return sampler_defaults_; }
  SamplerVocabulary sampler_vocabulary() const;

  const ModelFacts& facts() const { return facts_; }
  const MemoryBudget& budget() const { return team_.budget(); }
  const Team& team() const { return team_; }
  uint64_t fingerprint() const { return fingerprint_; }

  Scheduler& scheduler() { return *scheduler_; }
  const Decoder& decoder() const { return *decoder_; }
  size_t context() const { return decoder_->limits().context; }
  size_t concurrency() const { return scheduler_->concurrency(); }
  bool needs_snapshots() const { return scheduler_->needs_snapshots(); }
  bool can_generate() const { return decoder_->width(Output::logits) > 0 && !speech_; }
  /// Null for a model that takes no images.
  const ProjectorShape* projector() const { return sight_ ? &sight_->shape : nullptr; }
  /// Held while a huge image is decoded, so that requests do not all take its memory at once.
  std::mutex& image_turn() const { return image_turn_; }
  /// Empty for a model of text.
  const std::optional<speech::Model>& speech() const { return speech_; }

 private:
  size_t cache_limit(const LoadOptions& options) const;
  void load_template(const Metadata& metadata, const LoadOptions& options, bool has_encoder);

  Tokenizer tokenizer_;
  SamplerSettings sampler_defaults_;
  ModelFacts facts_;
  std::optional<speech::Model> speech_;
  std::string template_source_;
  std::optional<ChatTemplate> chat_template_;
  bool has_own_template_ = false;
  bool has_stand_in_template_ = false;
  uint64_t fingerprint_ = 0;
  Team team_;
  std::optional<Sight> sight_;
  std::unique_ptr<Decoder> draft_decoder_;
  std::unique_ptr<Decoder> decoder_;
  std::unique_ptr<Scheduler> scheduler_;
  mutable std::mutex image_turn_;
  mutable std::once_flag has_token_index_;
  mutable std::optional<grammar::TokenIndex> token_index_;
};

/// What any rank but the first does in place of loading a model: it runs its share each time that the leader loads
/// one, until the leader ends.
void run_as_follower(const std::function<Checkpoint()>& open, const LoadOptions& options);

}  // namespace puna
