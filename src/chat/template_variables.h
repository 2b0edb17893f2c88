#pragma once

#include "chat/chat_template.h"
#include "jinja/sandbox.h"

namespace puna {

/// Where a template shows system messages.
enum class SystemPlaces : uint8_t { anywhere, first, nowhere };

/// The shape in which a template wants a conversation. The defaults pass it on unchanged.
struct TemplateNeeds {
  bool knows_developer = true;
  SystemPlaces system = SystemPlaces::anywhere;
  bool needs_tool_list = false;       // fails when `tools` is none
  bool needs_text_arguments = false;  // fails when a call's arguments are a dict
};

/// Follows the content of a message that is to be continued, to show where the prompt ends. Its last space shows
/// whether the template trims the content.
constexpr std::string_view continuation_tag = "PUNA_CONTINUES_HERE ";

/// The dict of variables that transformers would give a template for this conversation.
jinja::Value template_variables(jinja::Sandbox& sandbox, const Conversation& conversation, const TemplateTokens& tokens,
                                const TemplateNeeds& needs);

}  // namespace puna
