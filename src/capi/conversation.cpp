#include "capi/conversation.h"

#include "capi/arguments.h"
#include "capi/errors.h"
#include "media/image_file.h"
#include "options/values.h"

using namespace puna;
using namespace puna::capi;

namespace {

Message& last_message(puna_conversation* conversation) {
  std::vector<Message>& messages = required(conversation, "conversation").messages;
  if (messages.empty()) fail_usage("the conversation has no message to add to");
  return messages.back();
}

Message& last_message(puna_conversation* conversation, Role role, std::string_view refusal) {
  Message& message = last_message(conversation);
  if (message.role != role) fail_usage("{}", refusal);
  return message;
}

std::string text_of(const char* text, std::string_view name) { return std::string(utf8(text, PUNA_TERMINATED, name)); }

std::string tool_name(const char* name) {
  if (terminated(name, "name").empty()) fail_usage("the name of a tool is empty");
  return text_of(name, "name");
}

Role parse_role(std::string_view name) {
  try {
    return static_cast<Role>(parse_choice(name, {"system", "developer", "user", "assistant", "tool"}));
  } catch (const UsageError& error) {
    fail_usage("role: {}", error.what());
  }
}

}  // namespace

puna_error* puna_conversation_new(puna_conversation** conversation) {
  return guard([&] {
    puna_conversation*& made = result(conversation, "conversation");
    made = new puna_conversation;
  });
}

puna_error* puna_conversation_add_message(puna_conversation* conversation, const char* role, const char* text,
                                          size_t size) {
  return guard([&] {
    Message message{.role = parse_role(terminated(role, "role")), .content = std::string(utf8(text, size, "text"))};
    required(conversation, "conversation").messages.push_back(std::move(message));
  });
}

puna_error* puna_conversation_add_text(puna_conversation* conversation, const char* text, size_t size) {
  return guard([&] { last_message(conversation).content += utf8(text, size, "text"); });
}

puna_error* puna_conversation_add_image(puna_conversation* conversation, const void* bytes, size_t size) {
  return guard([&] {
    Message& message = last_message(conversation);
    if (!message.is_literal()) fail_usage("only a user's message or a tool's result may have an image");
    std::string name = fmt::format("image {} of message {}", message.images.size() + 1, conversation->messages.size());
    auto image = std::make_shared<const ImageFile>(std::move(name), std::string(file_bytes(bytes, size)));
    message.images.push_back({message.content.size(), std::move(image)});
  });
}

puna_error* puna_conversation_add_reasoning(puna_conversation* conversation, const char* text, size_t size) {
  return guard([&] {
    last_message(conversation, Role::assistant, "only an assistant's message may have reasoning").reasoning +=
        utf8(text, size, "text");
  });
}

puna_error* puna_conversation_add_tool_call(puna_conversation* conversation, const char* id, const char* name,
                                            const char* arguments) {
  return guard([&] {
    ToolCall call;
    call.id = text_of(id, "id");
    call.name = tool_name(name);
    call.arguments = text_of(arguments, "arguments");
    last_message(conversation, Role::assistant, "only an assistant's message may call a tool")
        .tool_calls.push_back(std::move(call));
  });
}

puna_error* puna_conversation_set_tool_call_id(puna_conversation* conversation, const char* id) {
  return guard([&] {
    last_message(conversation, Role::tool, "only a tool's message may answer a call").tool_call_id = text_of(id, "id");
  });
}

puna_error* puna_conversation_add_tool(puna_conversation* conversation, const char* name, const char* description,
                                       const char* parameters) {
  return guard([&] {
    ToolDefinition tool{.name = tool_name(name)};
    if (description != nullptr) tool.description = text_of(description, "description");
    if (parameters != nullptr) tool.parameters = text_of(parameters, "parameters");
    required(conversation, "conversation").tools.push_back(std::move(tool));
  });
}

void puna_conversation_free(puna_conversation* conversation) { delete conversation; }
