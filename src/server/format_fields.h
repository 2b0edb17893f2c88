#pragma once

#include "server/replies.h"

namespace puna::server {

/// The rules of a request's replies: the format that any dialect's field or else the server asks for, and the tools of
/// a conversation.
std::shared_ptr<const ReplyRules> read_rules(const Call& call, const Prompt& prompt, const Conversation* conversation);

}  // namespace puna::server
