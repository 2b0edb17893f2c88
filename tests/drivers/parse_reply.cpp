// Reads {template, tools, text, is_open}, and writes the parts of the text for pieces of each size, and whether the
// grammar takes it.
#include <iostream>

#include <nlohmann/json.hpp>

#include "chat/reply_parser.h"
#include "text/unicode.h"

namespace {

using nlohmann::json;
using namespace puna;

json parse(const ReplyRules& rules, std::string_view text, size_t size) {
  ReplyParser parser(rules);
  std::string reasoning;
  std::string answer;
  std::vector<std::array<std::string, 2>> calls;
  while (!text.empty()) {
    size_t end = std::min(size, text.size());
    while (!is_valid_utf8(text.substr(0, end))) ++end;
    const ReplyParser::Parts parts = parser.push(text.substr(0, end), end == text.size());
    text.remove_prefix(end);
    reasoning += parts.reasoning;
    answer += parts.answer;
    for (const CallPiece& piece : parts.calls) {
      if (!piece.name.empty()) calls.push_back({piece.name});
      calls.at(piece.index)[1] += piece.arguments;
    }
  }
  return {{"reasoning", reasoning}, {"answer", answer}, {"calls", calls}};
}

}  // namespace

int main() {
  const json request = json::parse(std::cin);
  const std::string text = request["text"];
  Conversation conversation;
  for (const json& tool : request["tools"])
    conversation.tools.push_back({.name = tool["name"], .parameters = tool["parameters"].dump()});
  ReplyRules rules{.syntax = ReplySyntax(request["template"].get<std::string>()),
                   .reasoning = request["is_open"] ? ReasoningStart::open : ReasoningStart::possible};
  constrain(rules, conversation, {}, grammar::TokenIndex({}));
  json answer = {{"family", rules.syntax.calls->family},
                 {"matches", grammar::Automaton(rules.grammar->automaton).matches(rules.grammar->start, text)}};
  for (size_t size = 1; size <= text.size(); ++size) answer["parts"].push_back(parse(rules, text, size));
  std::cout << answer;
}
