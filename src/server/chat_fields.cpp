#include "server/chat_fields.h"

#include <fmt/format.h>

#include "runtime/prompts.h"
#include "server/reply_fields.h"

namespace puna::server {
namespace {

constexpr size_t longest_tool_name = 256;

Field budget_field(const Field& body) {
  const Field own = body.any_of({"thinking_budget_tokens", "reasoning_budget_tokens"});
  return own || !body["thinking"].is(Field::Kind::object) ? own : body["thinking"]["budget_tokens"];
}

}  // namespace

void add_tool(Conversation& conversation, const Field& definition, std::string_view schema_key) {
  const Field name = definition["name"];
  const Field schema = definition[schema_key];
  if (name.text().empty() || name.text().size() > longest_tool_name)
    name.fail_expecting(fmt::format("a name of 1 to {} bytes", longest_tool_name));
  if (conversation.tools.size() == most_tools)
    definition.refuse(fmt::format("a request may have {} tools", most_tools));
  if (schema && !schema.is(Field::Kind::object)) schema.fail_expecting("a JSON Schema");
  conversation.tools.push_back({std::string(name.text()), std::string(definition["description"].text("")),
                                schema ? schema.dump() : "", definition["strict"].boolean(false)});
}

void read_tool_choice(Conversation& conversation, const Field& body) {
  const auto allow = [&](const Field& tool) {
    const Field name = (tool["function"] ? tool["function"] : tool)["name"];
    if (std::ranges::find(conversation.tools, name.text(), &ToolDefinition::name) == conversation.tools.end())
      name.refuse(fmt::format("there is no tool named {}", quote(name.text())));
    conversation.allowed_tools.emplace_back(name.text());
  };
  const Field choice = body.any_of({"tool_choice", "function_call"});
  const Field details = choice.is(Field::Kind::object) ? choice : Field();
  const Field list = details["allowed_tools"] ? details["allowed_tools"] : details;
  for (const Field& tool : list["tools"].items()) allow(tool);
  conversation.takes_parallel_calls =
      body["parallel_tool_calls"].boolean(!body["functions"]) && !details["disable_parallel_tool_use"].boolean(false);
  if (details["name"] || details["function"]) {
    allow(details);
    conversation.tool_choice = ToolChoice::required;
    conversation.takes_parallel_calls = false;
  } else if (const Field mode = !details ? choice : list["tools"] ? list["mode"] : details["type"]) {
    conversation.tool_choice =
        static_cast<ToolChoice>(std::min<size_t>(mode.choice({"auto", "none", "required", "any"}), 2));
    if (conversation.tool_choice == ToolChoice::required && conversation.tools.empty())
      choice.refuse("it asks for a call, but there are no tools");
  }
}

Conversation open_conversation(const Call& call, std::vector<Message> messages, const Field& effort) {
  const ServiceOptions& options = call.service.options();
  Conversation conversation{.messages = std::move(messages), .enable_thinking = options.opening.enable_thinking};
  // Of two members with one name, the template sees the later.
  Json arguments = Json::object();
  const JsonDocument defaults(options.opening.template_arguments, "--chat-template-kwargs");
  for (const auto& [key, value] : defaults.root().members()) arguments.add(key, Json::verbatim(value.dump()));
  conversation.reasoning_effort = options.opening.reasoning_effort;
  // A field takes the place of its own flag, and so of that flag's turning reasoning off.
  if ((effort && conversation.reasoning_effort == "none") ||
      (budget_field(call.body) && options.reply.options.reasoning_budget == 0U))
    conversation.enable_thinking.reset();
  if (effort.text("") == "none") {
    conversation.enable_thinking = false;
  } else if (effort) {
    arguments.add("reasoning_effort", effort.text());
  }
  const Field own = call.body["chat_template_kwargs"];
  for (const auto& [key, value] : own.members()) arguments.add(key, Json::verbatim(value.dump()));
  if (const Field thinks = own["enable_thinking"]) conversation.enable_thinking = thinks.boolean();
  conversation.template_arguments = arguments.text();

  if (budget_field(call.body).count() == 0U) conversation.enable_thinking = false;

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
  Order order = read_order(call, {read_chat_prompt(call, conversation, source)}, source, &conversation);
  if (const Field budget = budget_field(call.body)) order.options.reasoning_budget = budget.count();
  order.options.budget_message = call.body["reasoning_budget_message"].text(order.options.budget_message);
  const Field format = call.body["reasoning_format"];
  try {
    order.options.reasoning = format ? parse_reasoning_format(format.text()) : call.service.options().reasoning;
  } catch (const UsageError& error) {
    format.refuse(error.what());
  }
  return order;
}

}  // namespace puna::server
