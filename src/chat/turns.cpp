#include "chat/turns.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/strings.h"
#include "chat/call_writer.h"
#include "chat/chat_template.h"
#include "grammar/json_value.h"
#include "jinja/text.h"

namespace puna {
namespace {

bool is_instruction(const Turn& turn) { return turn.role == Role::system || turn.role == Role::developer; }

void append_paragraph(MarkedText& target, const MarkedText& paragraph) {
  if (!target.text.empty() && !paragraph.text.empty()) target.text += "\n\n";
  append(target, paragraph);
}

/// Joins all instructions and puts them where the template shows them.
void move_instructions(std::vector<Turn>& turns, SystemPlaces places) {
  const auto first = std::ranges::find_if(turns, is_instruction);
  if (places == SystemPlaces::anywhere || first == turns.end()) return;
  Turn joined{.role = places == SystemPlaces::first ? first->role : Role::user};
  for (const Turn& turn : turns) {
    if (is_instruction(turn)) append_paragraph(joined.content, turn.content);
  }
  std::erase_if(turns, is_instruction);
  if (places == SystemPlaces::nowhere && !turns.empty() && turns.front().role == Role::user) {
    append_paragraph(joined.content, turns.front().content);
    turns.erase(turns.begin());
  }
  turns.insert(turns.begin(), std::move(joined));
}

void shorten(std::string& id) {
  constexpr size_t size = 9;
  if (id.size() == size) return;
  Hash hash;
  hash.add(id);
  id = fmt::format("{:016x}", hash.value()).substr(0, size);
}

/// Each call after a turn's first moves into a turn of its own, just before its result.
std::vector<Turn> with_single_calls(std::vector<Turn> turns) {
  std::vector<Turn> result;
  std::vector<ToolCall> waiting;
  for (Turn& turn : turns) {
    if (turn.role != Role::tool) waiting.clear();
    if (!waiting.empty()) {
      const auto own = std::ranges::find(waiting, turn.call_id, &ToolCall::id);
      const auto call = own == waiting.end() ? waiting.begin() : own;
      if (result.back().role == Role::tool) result.push_back({.role = Role::assistant});
      result.back().calls = {*call};
      waiting.erase(call);
    } else if (!turn.calls.empty()) {
      waiting = turn.calls;
      turn.calls.resize(1);
      // Such templates take one text before a call, and gpt-oss refuses two.
      if (!turn.reasoning.empty() && !turn.content.text.empty())
        turn.reasoning += "\n\n" + std::exchange(turn.content, {}).text;
    }
    result.push_back(std::move(turn));
  }
  return result;
}

/// Results become the user's words, in one turn, since many templates insist that the two sides alternate.
std::vector<Turn> with_results_as_text(std::vector<Turn> turns) {
  std::vector<Turn> result;
  bool follows_result = false;
  for (Turn& turn : turns) {
    const bool is_result = turn.role == Role::tool;
    if (is_result) {
      MarkedText tagged{"<tool_response>\n"};
      append(tagged, turn.content);
      tagged.text += "\n</tool_response>";
      turn = {.role = Role::user, .content = std::move(tagged)};
    }
    if (std::exchange(follows_result, is_result) && turn.role == Role::user) {
      append_paragraph(result.back().content, turn.content);
    } else {
      result.push_back(std::move(turn));
    }
  }
  return result;
}

/// A user's turn joins the user's turn or the result before it, and an assistant's text the assistant's next turn.
std::vector<Turn> with_alternation(std::vector<Turn> turns) {
  std::vector<Turn> result;
  for (Turn& turn : turns) {
    const Role last = result.empty() ? Role::system : result.back().role;
    const bool joins = turn.role == Role::user
                           ? last == Role::user || last == Role::tool
                           : turn.role == Role::assistant && last == turn.role && result.back().calls.empty();
    if (joins) {
      append_paragraph(result.back().content, turn.content);
      result.back().calls = std::move(turn.calls);
    } else {
      result.push_back(std::move(turn));
    }
  }
  return result;
}

/// A client sends back what it got of a call that was cut short, and the conversation must go on.
std::string as_object(const std::string& arguments) {
  if (trim(arguments).empty()) return "{}";
  if (trim(arguments).starts_with('{') && grammar::is_json(arguments)) return arguments;
  return fmt::format(R"({{"arguments": "{}"}})", grammar::escape_json(arguments));
}

/// Such text may spell control tokens, but only an attachment is an image.
MarkedText with_literal_marks(const MarkedText& content, std::string_view mark) {
  MarkedText result;
  size_t done = 0;
  for (const size_t place : find_marks(content, mark)) {
    jinja::append(result, content, {done, place});
    append(result, jinja::all_literal(std::string(mark)));
    done = place + mark.size();
  }
  jinja::append(result, content, {done, content.text.size()});
  return result;
}

MarkedText content_of(const Message& message, const TemplateNeeds& needs) {
  if (!message.is_literal()) {
    if (needs.image_mark.empty()) return {.text = message.content};
    return with_literal_marks(with_literal_marks({.text = message.content}, image_tag), needs.image_mark);
  }
  MarkedText content;
  size_t done = 0;
  for (const Attachment& attachment : message.images) {
    append(content, jinja::all_literal(message.content.substr(done, attachment.offset - done)));
    content.text += image_tag;
    done = attachment.offset;
  }
  append(content, jinja::all_literal(message.content.substr(done)));
  return content;
}

Turn make_turn(const Message& message, const TemplateNeeds& needs) {
  Turn turn{.role = message.role == Role::developer && !needs.knows_developer ? Role::system : message.role,
            .content = content_of(message, needs),
            .reasoning = message.reasoning,
            .calls = message.tool_calls,
            .call_id = message.tool_call_id};
  for (ToolCall& call : turn.calls) call.arguments = as_object(call.arguments);
  if (needs.needs_calls_as_text && !turn.calls.empty()) {
    if (!turn.content.text.empty()) turn.content.text += '\n';
    append(turn.content, write_calls(*needs.syntax, std::exchange(turn.calls, {})));
  }
  if (needs.needs_short_ids) {
    shorten(turn.call_id);
    for (ToolCall& call : turn.calls) shorten(call.id);
  }
  return turn;
}

}  // namespace

std::vector<Turn> arrange(const Conversation& conversation, const TemplateNeeds& needs) {
  std::vector<Turn> turns;
  turns.reserve(conversation.messages.size() + 1);
  for (const Message& message : conversation.messages) turns.push_back(make_turn(message, needs));
  if (needs.needs_single_calls) turns = with_single_calls(std::move(turns));
  if (needs.needs_results_as_text) turns = with_results_as_text(std::move(turns));
  if (needs.needs_tools_as_text && !conversation.tools.empty()) {
    if (turns.empty() || !is_instruction(turns.front())) turns.insert(turns.begin(), {.role = Role::system});
    append_paragraph(turns.front().content, describe_tools(*needs.syntax, conversation.tools));
  }
  move_instructions(turns, needs.system);
  if (needs.needs_alternation) turns = with_alternation(std::move(turns));
  if (conversation.continue_final_message) {
    if (turns.empty()) fail("there is no message to continue");
    turns.back().content.text += continuation_tag;
  }
  return turns;
}

}  // namespace puna
