#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "chat/conversation.h"
#include "runtime/image_prompts.h"

namespace puna {

/// Raw text to continue, in which control tokens are parsed. Empty text starts a new document. Images go before it,
/// unless it has a mark for each.
Prompt text_prompt(const LoadedModel& model, std::string_view text, const ImageFiles& images = {});

/// The conversation through the model's template. Fails when there is none.
Prompt chat_prompt(const LoadedModel& model, const Conversation& conversation);

/// For the reply to a prompt of either kind. They fail on a fault in the format, or with a ToolError.
std::shared_ptr<const ReplyRules> chat_rules(const LoadedModel& model, const Conversation& conversation,
                                             const Prompt& prompt, const std::optional<grammar::Format>& format);
std::shared_ptr<const ReplyRules> text_rules(const LoadedModel& model, const std::optional<grammar::Format>& format);
/// Fails with a UsageError on a fault in a format that is given for all replies.
void check_format(const LoadedModel& model, const std::optional<grammar::Format>& format);

/// A gap in a file. All its texts are plain text.
struct Infill {
  std::string prefix;
  std::string line;  // follows the prefix, and is tokenized on its own so that the prefix stays cached
  std::string suffix;
  std::vector<std::pair<std::string, std::string>> other_files;  // names and texts
  bool is_suffix_first = false;
};

bool can_infill(const LoadedModel& model);
Prompt infill_prompt(const LoadedModel& model, const Infill& infill);

/// Drops the oldest turns when the context lacks room for a reply of `most_tokens`, or of a quarter of the context if
/// that is less. The leading instructions and the last turn stay. Returns how many turns went.
size_t drop_old_turns(const LoadedModel& model, Conversation& conversation, std::optional<size_t> most_tokens);

}  // namespace puna
