#pragma once

#include <span>

#include "chat/conversation.h"
#include "chat/reply_syntax.h"
#include "text/marked_text.h"

// Tools and calls as text, for a template that does not write them.
namespace puna {

void append(MarkedText& target, const MarkedText& more);

/// Names and arguments are marked literal.
MarkedText write_calls(const CallSyntax& syntax, std::span<const ToolCall> calls);
/// With how to call one. The definitions are marked literal.
MarkedText describe_tools(const CallSyntax& syntax, std::span<const ToolDefinition> tools);

}  // namespace puna
