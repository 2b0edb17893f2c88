#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "backends/devices.h"
#include "chat/chat_template.h"
#include "engine/decoder.h"
#include "formats/checkpoint.h"
#include "sampling/settings.h"
#include "sampling/vocabulary.h"
#include "text/tokenizer.h"

namespace puna {

struct LoadOptions {
  size_t context = 0;           // 0 for the trained one
  bool fit = true;              // shrink the trained context to what memory holds
  size_t least_context = 4096;  // but not below this
  size_t batch_tokens = 512;
  size_t sessions = 1;  // alive at once
  CpuOptions cpu;

  Metadata overrides;
  Metadata architecture_overrides;  // keys without the architecture's name, such as "rope.freq_base"

  bool chat = true;           // false leaves the template unread
  std::string chat_template;  // Jinja source, instead of the model's own
};

/// A model that is ready to generate. It outlives its sessions.
class LoadedModel {
 public:
  LoadedModel(Checkpoint checkpoint, const LoadOptions& options);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  /// Empty when the model has none and none was given.
  const std::optional<ChatTemplate>& chat_template() const { return chat_template_; }
  /// Whether the template is the one that the model was trained with.
  bool has_own_template() const { return has_own_template_; }

  const SamplerSettings& sampler_defaults() const { return sampler_defaults_; }
  SamplerVocabulary sampler_vocabulary() const;

  Decoder& decoder() { return *decoder_; }
  size_t context() const { return decoder_->limits().context; }
  /// How many snapshots a session keeps: none when every state can be truncated.
  size_t snapshots() const { return snapshots_; }

 private:
  ChatTemplate parse_template(std::string_view source) const;

  Tokenizer tokenizer_;
  SamplerSettings sampler_defaults_;
  std::optional<ChatTemplate> chat_template_;
  bool has_own_template_ = false;
  size_t snapshots_ = 0;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace puna
