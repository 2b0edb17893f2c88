#pragma once

#include <optional>

#include "chat/conversation.h"
#include "options/option_table.h"
#include "runtime/reply_choices.h"

// The options that llama-cli and llama-server share, for the verbs that generate. Each group starts a section.
namespace puna::cli {

/// Takes any name that llama.cpp does.
CacheType parse_cache_type(std::string_view name);
/// --pooling and --embd-normalize.
void add_embedding_options(OptionTable& options, std::optional<Pooling>& pooling, int& norm);
/// The context, the hardware and the changes to the model's settings.
void add_load_options(OptionTable& options, LoadOptions& load);
/// Those of them that name adapters.
void add_adapter_options(OptionTable& options, std::vector<AdapterChoice>& adapters);
/// The template, the variables that `defaults` gives it, and the budget for reasoning.
void add_template_options(OptionTable& options, LoadOptions& load, Conversation& defaults, ReplyOptions& reply);
/// The length and format of a reply, and the samplers.
void add_reply_options(OptionTable& options, ReplyChoices& reply);
/// Those that every such verb accepts with a notice or refuses.
void add_absent_options(OptionTable& options);
/// Those that only `serve` honours.
void accept_serving_options(OptionTable& options);

}  // namespace puna::cli
