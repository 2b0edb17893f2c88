#include "server/chat_fields.h"

#include <fmt/format.h>

#include "runtime/prompts.h"
#include "server/reply_fields.h"

namespace puna::server {

std::string read_content(const Field& field) {
  if (!field.is(Field::Kind::array)) return std::string(field.text(""));
  std::vector<std::string_view> texts;
  for (const Field& part : field.items()) {
    const std::string_view type = part["type"].text("text");
    if (!type.ends_with("text") && type != "refusal")
      part["type"].refuse(fmt::format("the model takes only text, not {}", quote(type)));
    texts.push_back(part[type == "refusal" ? "refusal" : "text"].text());
  }
  return fmt::format("{}", fmt::join(texts, "\n"));
}

void add_tool(Conversation& conversation, const Field& definition, std::string_view schema_key) {
  const Field schema = definition[schema_key];
  conversation.tools.push_back({std::string(definition["name"].text()), std::string(definition["description"].text("")),
                                schema ? schema.dump() : ""});
}

void refuse_tool_calls(const Conversation& conversation, const Field& tools, bool may_call) {
  if (may_call && !conversation.tools.empty())
    tools.refuse("tool calls are not supported; leave the tools out, or set tool_choice to none");
}

Conversation open_conversation(const Call& call, std::vector<Message> messages, const Field& effort) {
  const ServiceOptions& options = call.service.options();
  Conversation conversation{.messages = std::move(messages), .enable_thinking = options.opening.enable_thinking};
  // Of two members with one name, the template sees the later.
  Json arguments = Json::object();
  const JsonDocument defaults(options.opening.template_arguments, "--chat-template-kwargs");
  for (const auto& [key, value] : defaults.root().members()) arguments.add(key, Json::verbatim(value.dump()));
  if (effort.text("") == "none") {
    conversation.enable_thinking = false;
  } else if (effort) {
    arguments.add("reasoning_effort", effort.text());
  }
  const Field own = call.body["chat_template_kwargs"];
  for (const auto& [key, value] : own.members()) arguments.add(key, Json::verbatim(value.dump()));
  if (const Field thinks = own["enable_thinking"]) conversation.enable_thinking = thinks.boolean();
  conversation.template_arguments = arguments.text();

  const Field budget = call.body.any_of({"thinking_budget_tokens", "reasoning_budget_tokens"});
  if (budget.count() > 0U) budget.refuse("only -1 and 0 are supported; limit the whole reply instead");
  if (budget.count() == 0U) conversation.enable_thinking = false;

  const Message& last = conversation.messages.back();
  const Field opens_turn = call.body["add_generation_prompt"];
  conversation.add_generation_prompt = opens_turn.boolean(true);
  conversation.continue_final_message = call.body["continue_final_message"].boolean(
      !opens_turn && options.continues_assistant && last.role == Role::assistant && last.tool_calls.empty());
  return conversation;
}

Prompt read_chat_prompt(const Call& call, const Conversation& conversation, const Field& source) {
  require_generation(call);
  try {
    return chat_prompt(call.service.model(), conversation);
  } catch (const Error& error) {
    source.refuse(error.what());
  }
}

void keep_to_one_reply(const Call& call, Order& order) {
  if (order.choices_each > 1) call.body.any_of({"n", "n_cmpl"}).refuse("this route gives one reply");
  if (order.options.reasoning == ReasoningFormat::both) order.options.reasoning = ReasoningFormat::apart;
}

Order read_chat_order(const Call& call, const Conversation& conversation, const Field& source) {
  Order order = read_order(call, {read_chat_prompt(call, conversation, source)}, source);
  const Field format = call.body["reasoning_format"];
  try {
    order.options.reasoning = format ? parse_reasoning_format(format.text()) : call.service.options().reasoning;
  } catch (const UsageError& error) {
    format.refuse(error.what());
  }
  return order;
}

}  // namespace puna::server
