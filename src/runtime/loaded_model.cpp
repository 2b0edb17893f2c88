#include "runtime/loaded_model.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/machine.h"
#include "engine/saved_prefixes.h"
#include "models/model.h"
#include "runtime/load_limits.h"

namespace puna {
namespace {

ModelFacts read_facts(const Checkpoint& checkpoint) {
  ModelFacts facts{.trained_context = trained_context(checkpoint),
                   .pooling = trained_pooling(checkpoint),
                   .ranking_template = checkpoint.metadata.get<std::string>("tokenizer.chat_template.rerank", "")};
  const auto tokenizer = checkpoint.metadata.get<std::string>("tokenizer.ggml.model");
  facts.vocabulary_kind = tokenizer == "llama"  ? 1
                          : tokenizer == "bert" ? 3
                          : tokenizer == "t5"   ? 4
                          : tokenizer == "rwkv" ? 5
                                                : 2;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    facts.parameters += tensor.elements();
    facts.bytes += tensor.bytes();
  }
  return facts;
}

}  // namespace

LoadedModel::LoadedModel(Checkpoint checkpoint, LoadOptions options)
    : tokenizer_(options.changes.apply_overrides(checkpoint.metadata)),
      sampler_defaults_(model_sampler_settings(checkpoint.metadata)),
      facts_(read_facts(checkpoint)),
      team_(options.hardware) {
  if (const std::optional<SpeechShape> shape = read_speech_shape(checkpoint.metadata)) {
    options = for_speech(std::move(options));
    speech_.emplace(tokenizer_, *shape);
  }
  const size_t trained = facts_.trained_context;
  Loading loading{.limits = {.context = wanted_context(checkpoint, options), .pool_tokens = options.pool_tokens},
                  .cache_types = options.cache_types,
                  .wants_head = options.drafts_by_head && options.drafts.most > 0 && options.draft_model.path.empty(),
                  .least_context = options.context == 0 && options.fit ? std::max<size_t>(options.least_context, 1) : 0,
                  .contexts = options.concurrency};
  DecoderLimits& limits = loading.limits;
  if (limits.context < options.context)
    log::info("the context is {} tokens, since the model has no more positions", limits.context);
  options.changes.attach_adapters(checkpoint);
  const Recordable model{&checkpoint, options.changes.adapter_scales()};
  Program program = model.record(loading);
  if (facts_.pooling == Pooling::none)
    sight_ = load_sight(options.projector, checkpoint, team_.hardware(), options.saves_state);
  if (sight_) {
    loading.image_width = sight_->width;
    program = model.record(loading);
    limits.promised_bytes = sight_->encoder->untouched_bytes();
  }
  if (options.chat) load_template(checkpoint.metadata, options, program.reply_start.has_value());
  size_steps(limits, program, options, projector());
  loading.cache_bytes = program.is_causal ? options.cache_bytes : 0;
  // It comes first, so that the larger model is fitted to what it leaves.
  if (program.generates && !options.draft_model.path.empty() && options.drafts.most > 0)
    draft_decoder_ = load_draft_model(options.draft_model, tokenizer_, team_.hardware(), limits);
  uint64_t model_hash = 0;
  decoder_ = team_.load(model, std::move(program), loading, [&](const Plan& /*plan*/) {
    if (options.saves_state) model_hash = hash_weights(checkpoint) ^ (sight_ ? sight_->fingerprint : 0);
    // The metadata holds a second copy of the vocabulary, which should be gone before the weights arrive.
    checkpoint = {};
  });
  limits = decoder_->limits();
  if (options.saves_state) fingerprint_ = state_fingerprint(*decoder_, model_hash);
  DraftOptions drafts = options.drafts;
  drafts.model = decoder_->has_head() ? decoder_.get() : draft_decoder_.get();
  if (loading.wants_head && !decoder_->has_head()) {
    log::info("the model has no head that puna can draft with; looking tokens up instead");
    drafts.looks_up = true;
  }
  scheduler_ = std::make_unique<Scheduler>(
      *decoder_, SchedulerOptions{.concurrency = std::min(options.concurrency, limits.sequences),
                                  .cache_bytes = cache_limit(options),
                                  .snapshot_interval = options.snapshot_interval,
                                  .drafts = drafts,
                                  .image_encoder = sight_ ? sight_->encoder.get() : nullptr});
  if (limits.context > trained && !options.changes.architecture_overrides.contains("rope.scaling.factor")) {
    log::warning("the model was trained for {} tokens, and may write nonsense past them", trained);
  }
}

void run_as_follower(const std::function<Checkpoint()>& open, const LoadOptions& options) {
  while (follow_leader(options.hardware, [&](Checkpoint& checkpoint) {
    checkpoint = open();
    options.changes.apply_overrides(checkpoint.metadata);
    options.changes.attach_adapters(checkpoint);
    return Recordable{&checkpoint, options.changes.adapter_scales()};
  })) {
    return_free_memory();
  }
}

size_t LoadedModel::cache_limit(const LoadOptions& options) const {
  // Between the steps of a search, its window and its beams are in the cache.
  if (speech_) return budget().context * 3 / 2 * transcriptions_at_once(options.concurrency);
  // A pool for one job and its snapshots needs no further limit.
  return options.concurrency == 1 && options.cache_bytes == 0 ? SIZE_MAX : options.cache_bytes + budget().context;
}

void LoadedModel::load_template(const Metadata& metadata, const LoadOptions& options, bool has_encoder) {
  has_own_template_ = options.chat_template.empty();
  template_source_ =
      has_own_template_ ? metadata.get<std::string>("tokenizer.chat_template", "") : options.chat_template;
  // A file may have just a name. A model with an encoder follows instructions without any template.
  if (const auto named = builtin_template(template_source_.empty() && has_encoder ? "plain" : template_source_))
    template_source_ = *named;
  if (template_source_.empty() && options.needs_template && facts_.pooling == Pooling::none) {
    log::info("the model has no chat template, so ChatML is used; --chat-template sets another");
    template_source_ = builtin_template("chatml").value();
    has_own_template_ = false;
    has_stand_in_template_ = true;
  }
  if (template_source_.empty()) return;
  const auto text = [&](std::optional<Token> token) { return token ? std::string(tokenizer_.bytes(*token)) : ""; };
  chat_template_.emplace(template_source_,
                         TemplateTokens{.bos = text(tokenizer_.special().bos),
                                        .eos = text(tokenizer_.special().eos),
                                        .image = std::string(sight_ ? sight_->shape.spelling.mark : "")});
}

const grammar::TokenIndex& LoadedModel::token_index() const {
  std::call_once(has_token_index_, [&] { token_index_.emplace(tokenizer_, sampler_vocabulary().size); });
  return *token_index_;
}

SamplerVocabulary LoadedModel::sampler_vocabulary() const {
  // An embedding may be padded past the tokenizer, and a tokenizer may name tokens that the model lacks.
  return {.size = std::min(tokenizer_.size(), decoder_->vocabulary_size()),
          .ending = tokenizer_.special().ending,
          .bytes = [this](Token token) { return tokenizer_.bytes(token); },
          .suppressed = tokenizer_.special().suppressed};
}

}  // namespace puna
