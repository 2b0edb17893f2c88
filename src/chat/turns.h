#pragma once

#include "chat/conversation.h"
#include "chat/reply_syntax.h"
#include "text/marked_text.h"

namespace puna {

/// Where a template shows system messages.
enum class SystemPlaces : uint8_t { anywhere, first, nowhere };

/// The shape in which a template wants a conversation. The defaults pass it on unchanged.
struct TemplateNeeds {
  bool knows_developer = true;
  SystemPlaces system = SystemPlaces::anywhere;
  bool needs_tool_list = false;       // fails when `tools` is none
  bool needs_text_arguments = false;  // fails when a call's arguments are a dict
  bool needs_alternation = false;     // of the user and the assistant
  bool needs_short_ids = false;       // of nine letters and digits
  bool needs_single_calls = false;    // each in a turn of its own, before its result
  bool needs_parts = false;           // shows a content only as a list
  bool takes_image_parts = false;     // in a user's content, and writes the model's mark for each
  std::string image_mark;             // of a model that takes images
  // What the template leaves out is written into the contents of messages, in this syntax.
  const CallSyntax* syntax = nullptr;
  bool needs_tools_as_text = false;
  bool needs_calls_as_text = false;
  bool needs_results_as_text = false;
};

/// Follows the content of a message that is to be continued, to show where the prompt ends. Its last space shows
/// whether the template trims the content.
constexpr std::string_view continuation_tag = "PUNA_CONTINUES_HERE ";

/// A message, as the template gets it.
struct Turn {
  Role role = Role::user;
  MarkedText content;
  std::string reasoning;
  std::vector<ToolCall> calls;
  std::string call_id;
};

std::vector<Turn> arrange(const Conversation& conversation, const TemplateNeeds& needs);

}  // namespace puna
