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

  TemplateNeeds probe(std::string_view source, const ReplySyntax& syntax, bool with_tools) {
    // Many templates print any role that they are given, so a rendering cannot tell whether the model knows this one.
    needs_ = {.knows_developer =
                  source.find("'developer'") != std::string::npos || source.find("\"developer\"") != std::string::npos,
              .syntax = syntax.calls};
    with_tools_ = with_tools;
    enable_if_it_helps(needs_.needs_tool_list, talk({Role::user}));
    enable_if_it_helps(needs_.needs_parts, talk({Role::user}));
    if (!tokens_.image.empty()) probe_images();
    if (needs_.knows_developer) needs_.knows_developer = shows(talk({Role::developer, Role::user}));
    if (!shows(talk({Role::system, Role::user}))) {
      needs_.system = SystemPlaces::nowhere;
    } else if (!shows(talk({Role::system, Role::developer, Role::user, Role::assistant, Role::system, Role::user}))) {
      needs_.system = SystemPlaces::first;
    }
    enable_if_it_helps(needs_.needs_alternation, talk({Role::user, Role::user}));
    // A history may hold calls though no tools are offered now.
    with_tools_ = true;
    probe_calls(syntax);
    return needs_;
  }

 private:
  void probe_images() {
    needs_.image_mark = tokens_.image;
    Conversation conversation = talk({Role::user});
    conversation.messages[0].images.emplace_back();
    needs_.takes_image_parts = true;
    needs_.takes_image_parts = shows(conversation) && render(conversation).find(tokens_.image) != std::string::npos;
  }

  void probe_calls(const ReplySyntax& syntax) {
    const Conversation one_call = exchange(1, "call");
    const auto lacks = [&](const Conversation& conversation, std::string_view text) {
      return syntax.is_generic() || render(conversation).find(text) == std::string::npos;
    };
    needs_.needs_tools_as_text = lacks(talk({Role::user}), "probe");
    enable_if_it_helps(needs_.needs_text_arguments, one_call);
    needs_.needs_calls_as_text = lacks(one_call, "argument0");
    needs_.needs_results_as_text = lacks(one_call, "Result0");
    enable_if_it_helps(needs_.needs_short_ids, exchange(1, "a_longer_call"));
    enable_if_it_helps(needs_.needs_single_calls, exchange(2, "call"));
  }

  void enable_if_it_helps(bool& need, const Conversation& conversation) {
    if (shows(conversation)) return;
    need = true;
    need = shows(conversation);
  }

  Conversation talk(const std::vector<Role>& roles) const {
    Conversation conversation;
    if (with_tools_) conversation.tools.push_back({.name = "probe", .description = "A test."});
    for (const Role role : roles)
      conversation.messages.push_back({.role = role, .content = fmt::format("Probe{}", conversation.messages.size())});
    return conversation;
  }

  /// A turn with so many calls, and their results.
  Conversation exchange(size_t calls, std::string_view id_prefix) const {
    Conversation conversation = talk({Role::user});
    conversation.messages.push_back({.role = Role::assistant});
    for (size_t index = 0; index < calls; ++index) {
      const std::string id = fmt::format("{}{:05}", id_prefix, index);
      conversation.messages[1].tool_calls.push_back({id, "probe", fmt::format(R"({{"key": "argument{}"}})", index)});
      conversation.messages.push_back(
          {.role = Role::tool, .content = fmt::format("Result{}", index), .tool_call_id = id});
    }
    return conversation;
  }

  /// Empty when the template refuses it.
  std::string render(const Conversation& conversation) const {
    try {
      jinja::Sandbox sandbox({.steps = 1'000'000});
      return parsed_.render(sandbox, template_variables(sandbox, conversation, tokens_, needs_)).text;
    } catch (const Error&) {
      return "";
    }
  }

  /// Whether it renders, with all its contents and calls.
  bool shows(const Conversation& conversation) const {
    const std::string prompt = render(conversation);
    const auto has = [&](const std::string& text) { return prompt.find(text) != std::string::npos; };
    return std::ranges::all_of(conversation.messages, [&](const Message& message) {
      return has(message.content) &&
             (message.tool_calls.empty() || has(fmt::format("argument{}", message.tool_calls.size() - 1)));
    });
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

std::vector<size_t> find_marks(const MarkedText& text, std::string_view spelling) {
  std::vector<size_t> places;
  for (size_t place = text.text.find(spelling); place != std::string::npos;
       place = text.text.find(spelling, place + 1)) {
    const auto literal = std::ranges::upper_bound(text.literal, place, {}, &ByteRange::end);
    if (literal == text.literal.end() || literal->begin >= place + spelling.size()) places.push_back(place);
  }
  return places;
}

struct ChatTemplate::State {
  jinja::Template parsed;
  TemplateTokens tokens;
  ReplySyntax syntax;
  TemplateNeeds without_tools;
  TemplateNeeds with_tools;
};

ChatTemplate::ChatTemplate(std::string_view source, TemplateTokens tokens) {
  State state{.parsed = jinja::Template(source), .tokens = std::move(tokens), .syntax = ReplySyntax(source)};
  Prober prober(state.parsed, state.tokens);
  state.without_tools = prober.probe(source, state.syntax, false);
  state.with_tools = prober.probe(source, state.syntax, true);
  state_ = std::make_shared<State>(std::move(state));
}

const ReplySyntax& ChatTemplate::syntax() const { return state_->syntax; }

MarkedText ChatTemplate::render(const Conversation& conversation) const {
  const TemplateNeeds& needs = conversation.tools.empty() ? state_->without_tools : state_->with_tools;
  jinja::Sandbox sandbox;
  MarkedText prompt = state_->parsed.render(sandbox, template_variables(sandbox, conversation, state_->tokens, needs));
  if (conversation.continue_final_message) return cut_at_continuation(prompt);
  return prompt;
}

}  // namespace puna
