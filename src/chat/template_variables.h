#pragma once

#include "chat/chat_template.h"
#include "chat/turns.h"
#include "jinja/sandbox.h"

namespace puna {

/// The dict of variables that transformers would give a template for this conversation.
jinja::Value template_variables(jinja::Sandbox& sandbox, const Conversation& conversation, const TemplateTokens& tokens,
                                const TemplateNeeds& needs);

}  // namespace puna
