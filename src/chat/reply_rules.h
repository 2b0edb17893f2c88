#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "chat/conversation.h"
#include "chat/reply_syntax.h"
#include "grammar/format.h"
#include "grammar/matcher.h"

namespace puna {

/// What the prompt leaves of the reasoning.
enum class ReasoningStart : uint8_t { possible, open, past };

/// What the parser must know of a tool.
struct ToolOutline {
  /// A bit for each JsonType, and then one for numbers that are not whole.
  using Types = uint8_t;
  static constexpr Types bit_of(grammar::JsonType type) { return 1U << static_cast<uint8_t>(type); }
  static constexpr Types fractions = 0x80;

  std::string name;
  std::map<std::string, Types, std::less<>> types;  // of its arguments
  Types other_types = 0xff;
};

/// What a reply may be, and how it is read. Any number of replies may share one.
struct ReplyRules {
  ReplySyntax syntax = ReplySyntax();
  ReasoningStart reasoning = ReasoningStart::possible;
  std::vector<ToolOutline> tools;  // that may be called
  bool has_format = false;
  std::shared_ptr<const grammar::Grammar> grammar;  // none when any text will do
};

/// A fault in a tool's definition, as opposed to one in the format.
class ToolError : public Error {
 public:
  using Error::Error;
};

/// Gives the rules the tools that the conversation lets the model call, and the grammar of a reply with those and with
/// an answer in the format.
void constrain(ReplyRules& rules, const Conversation& conversation, const std::optional<grammar::Format>& format,
               const grammar::TokenIndex& tokens);

}  // namespace puna
