#include "chat/chat_template.h"

#include <algorithm>

#include "base/error.h"
#include "chat/template_variables.h"
#include "jinja/template.h"
#include "jinja/text.h"

namespace puna {
namespace {

/// Learns what a template needs by rendering small conversations.
class Prober {
 public:
  Prober(const jinja::Template& parsed, const TemplateTokens& tokens) : parsed_(parsed), tokens_(tokens) {}

  TemplateNeeds probe(std::string_view source, bool with_tools) {
    // Many templates print any role that they are given, so a rendering cannot tell whether the model knows this one.
    needs_ = {.knows_developer =
                  source.find("'developer'") != std::string::npos || source.find("\"developer\"") != std::string::npos};
    with_tools_ = with_tools;
    enable_if_it_helps(needs_.needs_tool_list, {Role::user});
    if (with_tools) enable_if_it_helps(needs_.needs_text_arguments, {Role::user, Role::assistant, Role::tool});
    if (needs_.knows_developer) needs_.knows_developer = shows({Role::developer, Role::user});
    if (!shows({Role::system, Role::user})) {
      needs_.system = SystemPlaces::nowhere;
    } else if (!shows({Role::system, Role::developer, Role::user, Role::assistant, Role::system, Role::user})) {
      needs_.system = SystemPlaces::first;
    }
    return needs_;
  }

 private:
  void enable_if_it_helps(bool& need, const std::vector<Role>& roles) {
    if (shows(roles)) return;
    need = true;
    need = shows(roles);
  }

  /// Whether messages in these roles render, with all their contents.
  bool shows(const std::vector<Role>& roles) const {
    const ToolCall call{.id = "call12345", .name = "probe", .arguments = R"({"key": "value"})"};
    Conversation conversation;
    if (with_tools_) conversation.tools.push_back({.name = call.name, .description = "A probe."});
    for (const Role role : roles) {
      if (role == Role::tool) conversation.messages.back() = {.role = Role::assistant, .tool_calls = {call}};
      conversation.messages.push_back(
          {.role = role, .content = fmt::format("Probe{}", conversation.messages.size()), .tool_call_id = call.id});
    }
    try {
      jinja::Sandbox sandbox({.steps = 1'000'000});
      const std::string prompt =
          parsed_.render(sandbox, template_variables(sandbox, conversation, tokens_, needs_)).text;
      return std::ranges::all_of(conversation.messages, [&](const Message& message) {
        return prompt.find(message.content) != std::string::npos;
      });
    } catch (const Error&) {
      return false;
    }
  }

  const jinja::Template& parsed_;
  const TemplateTokens& tokens_;
  TemplateNeeds needs_;
  bool with_tools_ = false;
};

MarkedText cut_at_continuation(const MarkedText& prompt) {
  const std::string_view text = prompt.text;
  size_t end = text.rfind(jinja::without_trailing_space(continuation_tag));
  if (end == std::string::npos) fail("the final message cannot be continued, since the template leaves it out");
  if (!text.substr(end).starts_with(continuation_tag)) end = jinja::without_trailing_space(text.substr(0, end)).size();
  MarkedText result;
  jinja::append(result, prompt, {0, end});
  return result;
}

}  // namespace

struct ChatTemplate::State {
  jinja::Template parsed;
  TemplateTokens tokens;
  TemplateNeeds without_tools;
  TemplateNeeds with_tools;
};

ChatTemplate::ChatTemplate(std::string_view source, TemplateTokens tokens) {
  State state{.parsed = jinja::Template(source), .tokens = std::move(tokens)};
  Prober prober(state.parsed, state.tokens);
  state.without_tools = prober.probe(source, false);
  state.with_tools = prober.probe(source, true);
  // A history may hold calls though no tools are offered now.
  state.without_tools.needs_text_arguments = state.with_tools.needs_text_arguments;
  state_ = std::make_shared<State>(std::move(state));
}

MarkedText ChatTemplate::render(const Conversation& conversation) const {
  const TemplateNeeds& needs = conversation.tools.empty() ? state_->without_tools : state_->with_tools;
  jinja::Sandbox sandbox;
  MarkedText prompt = state_->parsed.render(sandbox, template_variables(sandbox, conversation, state_->tokens, needs));
  if (conversation.continue_final_message) return cut_at_continuation(prompt);
  return prompt;
}

}  // namespace puna
