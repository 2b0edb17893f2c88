#pragma once

#include <string>
#include <vector>

#include "server/replies.h"

namespace puna::server {

inline constexpr size_t most_tools = 1024;

void add_tool(Conversation& conversation, const Field& definition, std::string_view schema_key);
/// After the tools. It takes the words and the objects of every dialect.
void read_tool_choice(Conversation& conversation, const Field& body);

/// The messages, with the server's and the request's settings for the template. `effort` is the dialect's field for
/// how much to reason.
Conversation open_conversation(const Call& call, std::vector<Message> messages, const Field& effort);

/// A template's refusal names `source`, the field that the messages came from.
Prompt read_chat_prompt(const Call& call, const Conversation& conversation, const Field& source);
Order read_chat_order(const Call& call, const Conversation& conversation, const Field& source);
/// For a dialect whose answer is one reply, with its reasoning before its text.
void keep_to_one_reply(const Call& call, Order& order);

}  // namespace puna::server
