// Reads a JSON list of requests from standard input and writes a JSON list of {"text", "literal"} or {"error"}.
// A request has a "template" or a "builtin", and either "variables" (JSON text) or the fields of a Conversation.
#include <iostream>
#include <map>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "chat/chat_template.h"
#include "jinja/json.h"
#include "jinja/template.h"

namespace puna {
namespace {

using Json = nlohmann::json;

Message read_message(const Json& json) {
  const std::map<std::string, Role> roles = {{"system", Role::system},
                                             {"developer", Role::developer},
                                             {"user", Role::user},
                                             {"assistant", Role::assistant},
                                             {"tool", Role::tool}};
  Message message{.role = roles.at(json.at("role")),
                  .content = json.at("content"),
                  .reasoning = json.value("reasoning_content", ""),
                  .tool_call_id = json.value("tool_call_id", "")};
  for (const Json& call : json.value("tool_calls", Json::array())) {
    message.tool_calls.push_back({call.at("id"), call.at("name"), call.at("arguments")});
  }
  return message;
}

Conversation read_conversation(const Json& request) {
  Conversation conversation{.template_arguments = request.value("arguments", ""),
                            .add_generation_prompt = request.value("add_generation_prompt", true),
                            .continue_final_message = request.value("continue_final_message", false)};
  for (const Json& message : request.at("messages")) conversation.messages.push_back(read_message(message));
  for (const Json& tool : request.value("tools", Json::array())) {
    conversation.tools.push_back({tool.at("name"), tool.at("description"), tool.at("parameters")});
  }
  return conversation;
}

MarkedText render(const Json& request) {
  const std::string source = request.contains("builtin")
                                 ? std::string(builtin_template(request.value("builtin", "")).value_or(""))
                                 : request.value("template", "");
  if (request.contains("messages")) return ChatTemplate(source, {"<s>", "</s>"}).render(read_conversation(request));
  jinja::Sandbox sandbox;
  return jinja::Template(source).render(sandbox, jinja::read_json(sandbox, request.value("variables", "{}"), false));
}

Json answer(const Json& request) {
  try {
    const MarkedText result = render(request);
    Json literal = Json::array();
    for (const ByteRange range : result.literal) literal.push_back({range.begin, range.end});
    return {{"text", result.text}, {"literal", literal}};
  } catch (const Error& error) {
    return {{"error", error.what()}};
  }
}

}  // namespace
}  // namespace puna

int main() {
  puna::Json answers = puna::Json::array();
  for (const puna::Json& request : puna::Json::parse(std::cin)) answers.push_back(puna::answer(request));
  std::cout << answers << '\n';
}
