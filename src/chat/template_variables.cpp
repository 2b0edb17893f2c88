#include "chat/template_variables.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/strings.h"
#include "jinja/json.h"
#include "jinja/text.h"

namespace puna {
namespace {

using jinja::Sandbox;
using jinja::Value;

constexpr std::array role_names = {"system", "developer", "user", "assistant", "tool"};

/// `what` names the text in an error. Blank text is an empty object.
Value read_object(Sandbox& sandbox, std::string_view text, bool is_literal, std::string_view what) {
  try {
    Value object = trim(text).empty() ? sandbox.dict() : jinja::read_json(sandbox, text, is_literal);
    if (!object.is(jinja::Kind::dict)) object.fail_expecting("a JSON object");
    return object;
  } catch (const Error& error) {
    fail("{}: {}", what, error.what());
  }
}

Value literal(Sandbox& sandbox, std::string_view text) { return sandbox.string(jinja::all_literal(std::string(text))); }

class MessageWriter {
 public:
  MessageWriter(Sandbox& sandbox, const TemplateNeeds& needs) : sandbox_(sandbox), needs_(needs) {}

  Value write(Turn turn) {
    Value result = sandbox_.dict({{"role", sandbox_.string(role_names.at(static_cast<size_t>(turn.role)))},
                                  {"content", write_content(turn.role, std::move(turn.content))}});
    if (!turn.reasoning.empty()) {
      const Value reasoning = sandbox_.string(turn.reasoning);
      for (const std::string_view key : {"reasoning_content", "thinking"}) sandbox_.set(result, key, reasoning);
    }
    if (!turn.calls.empty()) {
      const Value calls = sandbox_.list();
      for (const ToolCall& call : turn.calls) sandbox_.push(calls, write_call(call));
      sandbox_.set(result, "tool_calls", calls);
    }
    if (turn.role == Role::tool) {
      sandbox_.set(result, "tool_call_id", literal(sandbox_, turn.call_id));
      const auto name = called_names_.find(turn.call_id);
      if (name != called_names_.end()) sandbox_.set(result, "name", literal(sandbox_, name->second));
    }
    return result;
  }

 private:
  Value write_content(Role role, MarkedText content) {
    const bool may_have_parts = needs_.takes_image_parts && role == Role::user;
    const std::vector<size_t> images = may_have_parts ? find_marks(content, image_tag) : std::vector<size_t>();
    if (images.empty() && !needs_.needs_parts) return sandbox_.string(std::move(content));
    const Value parts = sandbox_.list();
    size_t done = 0;
    const auto add_text = [&](size_t end) {
      MarkedText text;
      jinja::append(text, content, {done, end});
      sandbox_.push(parts,
                    sandbox_.dict({{"type", sandbox_.string("text")}, {"text", sandbox_.string(std::move(text))}}));
    };
    for (const size_t place : images) {
      if (place > done) add_text(place);
      sandbox_.push(parts, sandbox_.dict({{"type", sandbox_.string("image")}}));
      done = place + image_tag.size();
    }
    if (done < content.text.size() || images.empty()) add_text(content.text.size());
    return parts;
  }

  Value write_call(const ToolCall& call) {
    called_names_[call.id] = call.name;
    const Value arguments =
        needs_.needs_text_arguments
            ? literal(sandbox_, call.arguments)
            : read_object(sandbox_, call.arguments, true, "the arguments of the call to " + quote(call.name));
    return sandbox_.dict(
        {{"id", literal(sandbox_, call.id)},
         {"type", sandbox_.string("function")},
         {"function", sandbox_.dict({{"name", literal(sandbox_, call.name)}, {"arguments", arguments}})}});
  }

  Sandbox& sandbox_;
  const TemplateNeeds& needs_;
  std::map<std::string, std::string> called_names_;  // by id
};

Value write_tool(Sandbox& sandbox, const ToolDefinition& tool) {
  const std::string_view schema =
      tool.parameters.empty() ? R"({"type": "object", "properties": {}})" : std::string_view(tool.parameters);
  const Value function = sandbox.dict(
      {{"name", literal(sandbox, tool.name)},
       {"description", literal(sandbox, tool.description)},
       {"parameters", read_object(sandbox, schema, true, "the parameters of the tool " + quote(tool.name))}});
  return sandbox.dict({{"type", sandbox.string("function")}, {"function", function}});
}

Value read_template_arguments(Sandbox& sandbox, std::string_view text) {
  constexpr std::string_view what = "the template's arguments";
  Value arguments = read_object(sandbox, text, false, what);
  // Retrieved documents are no more the operator's own words than a tool's result is.
  const Value key = sandbox.string("documents");
  const bool has_documents = sandbox.find(arguments, key) != nullptr;
  sandbox.set(arguments, key,
              has_documents ? *sandbox.find(read_object(sandbox, text, true, what), key) : Value::none());
  return arguments;
}

}  // namespace

Value template_variables(Sandbox& sandbox, const Conversation& conversation, const TemplateTokens& tokens,
                         const TemplateNeeds& needs) {
  Value variables = read_template_arguments(sandbox, conversation.template_arguments);
  for (const auto& [name, token] : {std::pair{"bos_token", &tokens.bos}, std::pair{"eos_token", &tokens.eos}}) {
    if (sandbox.find(variables, sandbox.string(name)) == nullptr) sandbox.set(variables, name, sandbox.string(*token));
  }

  const bool has_effort = !conversation.reasoning_effort.empty() && conversation.reasoning_effort != "none";
  if (has_effort && sandbox.find(variables, sandbox.string("reasoning_effort")) == nullptr)
    sandbox.set(variables, "reasoning_effort", sandbox.string(conversation.reasoning_effort));

  const Value messages = sandbox.list();
  MessageWriter writer(sandbox, needs);
  for (Turn& turn : arrange(conversation, needs)) sandbox.push(messages, writer.write(std::move(turn)));
  sandbox.set(variables, "messages", messages);

  const Value tools = sandbox.list();
  for (const ToolDefinition& tool : conversation.tools) sandbox.push(tools, write_tool(sandbox, tool));
  sandbox.set(variables, "tools", tools.is_true() || needs.needs_tool_list ? tools : Value::none());

  sandbox.set(variables, "add_generation_prompt",
              Value::boolean(conversation.add_generation_prompt && !conversation.continue_final_message));
  if (conversation.enable_thinking) {
    sandbox.set(variables, "enable_thinking", Value::boolean(*conversation.enable_thinking));
  }
  return variables;
}

}  // namespace puna
