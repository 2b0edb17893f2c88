#pragma once

#include <optional>

#include "chat/conversation.h"
#include "options/option_table.h"
#include "runtime/generation.h"
#include "runtime/loaded_model.h"

// The options that llama-cli and llama-server share, for the verbs that generate. Each group starts a section.
namespace puna::cli {

/// How replies are made, as far as is known before the model is.
struct ReplyChoices {
  ReplyOptions options;  // without its sampling and its context shift
  SamplerChoices sampling;
  bool shift_context = false;
  std::optional<size_t> keep = 0;  // empty for the whole prompt

  ReplyOptions for_model(const LoadedModel& model, size_t prompt_tokens) const;
};

/// The context, the hardware and the changes to the model's settings.
void add_load_options(OptionTable& options, LoadOptions& load);
/// The template, and the variables that `defaults` gives it.
void add_template_options(OptionTable& options, LoadOptions& load, Conversation& defaults);
/// The length of a reply, and the samplers.
void add_reply_options(OptionTable& options, ReplyChoices& reply);
/// All that are accepted with a notice or refused.
void add_absent_options(OptionTable& options);

}  // namespace puna::cli
