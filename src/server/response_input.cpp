#include "server/response_input.h"

#include "server/chat_fields.h"
#include "server/content_reader.h"

namespace puna::server {
namespace {

using Tools = std::map<std::string, ResponseTool>;

constexpr std::string_view text_parameters =
    R"({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]})";

/// Tools that OpenAI would run itself, such as its web search, are passed over.
void read_tool(const Field& field, std::string_view space, Conversation& offered, Tools& tools) {
  const bool takes_text = field["type"].text() == "custom";
  if (!takes_text && field["type"].text() != "function") return;
  add_tool(offered, field, "parameters");
  ToolDefinition& tool = offered.tools.back();
  const ResponseTool known{tool.name, std::string(space), takes_text};
  if (tools.contains(tool.name) && !space.empty()) tool.name = fmt::format("{}__{}", space, tool.name);
  tools.emplace(tool.name, known);
  if (!takes_text) return;
  tool.parameters = text_parameters;
  if (const Field grammar = field["format"]["definition"])
    tool.description.append("\n\nThe input follows this grammar:\n").append(grammar.text());
}

/// The reasoning, the text and the calls of one turn are separate items.
Message& assistant_turn(std::vector<Message>& messages) {
  if (messages.empty() || messages.back().role != Role::assistant) messages.push_back({.role = Role::assistant});
  return messages.back();
}

ToolCall read_call(const Field& item, const Tools& tools) {
  const std::string name(item["name"].text());
  const std::string full_name = fmt::format("{}__{}", item["namespace"].text(""), name);
  return {
      std::string(item["call_id"].text()), tools.contains(full_name) ? full_name : name,
      item["input"] ? Json::object({{"input", item["input"].text()}}).text() : std::string(item["arguments"].text(""))};
}

void read_item(const Field& item, const Tools& tools, ContentReader& reader, std::vector<Message>& messages) {
  const Field type = item["type"];
  const size_t kind = type ? type.choice({"message", "reasoning", "function_call", "custom_tool_call",
                                          "function_call_output", "custom_tool_call_output"})
                           : 0;
  if (kind == 0) {
    const auto role = static_cast<Role>(item["role"].choice({"system", "developer", "user", "assistant"}));
    if (!item["content"]) item["content"].fail_expecting("a string or a list of parts");
    if (role == Role::assistant) {
      assistant_turn(messages).content += read_text_content(item["content"]);
    } else {
      reader.add_content(messages.emplace_back(Message{.role = role}), item["content"]);
    }
  } else if (kind == 1) {
    assistant_turn(messages).reasoning += read_text_content(item.any_of({"content", "summary"}));
  } else if (kind < 4) {
    assistant_turn(messages).tool_calls.push_back(read_call(item, tools));
  } else {
    messages.push_back({.role = Role::tool, .tool_call_id = std::string(item["call_id"].text())});
    reader.add_content(messages.back(), item["output"]);
  }
}

}  // namespace

ResponseInput::ResponseInput(const Call& call) {
  for (const auto* key : {"previous_response_id", "conversation", "prompt"}) {
    if (call.body[key]) call.body[key].refuse("the server stores nothing; send the whole conversation as input");
  }
  Conversation offered;
  for (const Field& tool : call.body["tools"].items()) read_tool(tool, "", offered, tools);
  for (const Field& tool : call.body["tools"].items()) {
    if (tool["type"].text() != "namespace") continue;
    for (const Field& each : tool["tools"].items()) read_tool(each, tool["name"].text(), offered, tools);
  }
  std::vector<Message> messages;
  const Field input = call.body["input"];
  if (input.is(Field::Kind::text)) {
    messages.push_back({.content = std::string(input.text())});
  } else {
    ContentReader reader(call.service);
    for (const Field& item : input.items()) read_item(item, tools, reader, messages);
  }
  if (messages.empty()) input.fail_expecting("a string or at least one message");
  if (const std::string_view text = call.body["instructions"].text(""); !text.empty()) {
    messages.insert(messages.begin(), {.role = Role::system, .content = std::string(text)});
  }
  conversation = open_conversation(call, std::move(messages), call.body["reasoning"]["effort"]);
  conversation.tools = std::move(offered.tools);
  read_tool_choice(conversation, call.body);
}

}  // namespace puna::server
