#include "runtime/loaded_model.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/log.h"
#include "engine/memory_plan.h"
#include "models/model.h"

namespace puna {
namespace {

// The start of the latest reply, and of the one before it in case the latest turn is taken back.
constexpr size_t snapshots_per_session = 2;

const Metadata& apply_overrides(Metadata& metadata, const LoadOptions& options) {
  for (const auto& [key, value] : options.overrides.entries()) {
    if (!metadata.contains(key)) log::info("the model has no setting {} to override; adding it", quote(key));
    metadata.set(key, value);
  }
  const Metadata& changes = options.architecture_overrides;
  const std::string prefix = metadata.get<std::string>("general.architecture") + '.';
  // A factor alone asks for linear scaling, unless the model already scales in its own way.
  if (changes.contains("rope.scaling.factor") &&
      metadata.get<std::string>(prefix + "rope.scaling.type", "none") == "none") {
    metadata.set(prefix + "rope.scaling.type", std::string("linear"));
  }
  for (const auto& [key, value] : changes.entries()) metadata.set(prefix + key, value);
  return metadata;
}

bool forgets_earlier_states(const Program& program) {
  return std::ranges::any_of(program.groups,
                             [](const StreamGroup& group) { return !group.is_paged() || group.window() > 0; });
}

size_t fit_context(const Program& program, std::span<Device* const> devices, const DecoderLimits& limits,
                   size_t least) {
  const size_t fitting = largest_context(program, devices, limits);
  const size_t context = std::max(fitting, std::min(least, limits.context));
  if (context < limits.context) {
    log::info("the context is {} tokens, since the model's {} do not fit in memory; -c sets it", context,
              limits.context);
  }
  return context;
}

}  // namespace

LoadedModel::LoadedModel(Checkpoint checkpoint, const LoadOptions& options)
    : tokenizer_(apply_overrides(checkpoint.metadata, options)),
      sampler_defaults_(model_sampler_settings(checkpoint.metadata)),
      device_(make_cpu_device(options.cpu)) {
  if (options.chat) {
    has_own_template_ = options.chat_template.empty();
    const std::string source =
        has_own_template_ ? checkpoint.metadata.get<std::string>("tokenizer.chat_template", "") : options.chat_template;
    if (!source.empty()) chat_template_ = parse_template(source);
  }

  const size_t trained = trained_context(checkpoint);
  DecoderLimits limits{.context = options.context > 0 ? options.context : trained};
  limits.batch_tokens = std::min(options.batch_tokens, limits.context);
  Program program = record_model(checkpoint, limits.context);
  snapshots_ = forgets_earlier_states(program) ? snapshots_per_session : 0;
  limits.sequences = options.sessions * (1 + snapshots_);

  const std::array devices = {device_.get()};
  if (options.context == 0 && options.fit) {
    limits.context = fit_context(program, devices, limits, options.least_context);
    if (limits.context < trained) program = record_model(checkpoint, limits.context);
  }
  // The metadata holds a second copy of the vocabulary, which should be gone before the weights arrive.
  checkpoint = {};
  decoder_ = std::make_unique<Decoder>(std::move(program), devices, limits);
  if (limits.context > trained && !options.architecture_overrides.contains("rope.scaling.factor")) {
    log::warning("the model was trained for {} tokens, and may write nonsense past them", trained);
  }
}

ChatTemplate LoadedModel::parse_template(std::string_view source) const {
  const auto text = [&](std::optional<Token> token) { return token ? std::string(tokenizer_.bytes(*token)) : ""; };
  return {source, {.bos = text(tokenizer_.special().bos), .eos = text(tokenizer_.special().eos)}};
}

SamplerVocabulary LoadedModel::sampler_vocabulary() const {
  // An embedding may be padded past the tokenizer, and a tokenizer may name tokens that the model lacks.
  return {.size = std::min(tokenizer_.size(), decoder_->vocabulary_size()),
          .ending = tokenizer_.special().ending,
          .bytes = [this](Token token) { return tokenizer_.bytes(token); }};
}

}  // namespace puna
