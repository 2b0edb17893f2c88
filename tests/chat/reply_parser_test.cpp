#include "chat/reply_parser.h"

#include "grammar/small_vocabulary.h"
#include "support/support.h"

namespace puna::testing {
namespace {

constexpr std::string_view hermes = "<tool_call> <think>";
constexpr std::string_view coder = "<tool_call> <function=";

/// "reasoning|answer|name{arguments}…", with a broken call's text after an exclamation mark.
std::string parse(const ReplyRules& rules, std::string_view text, size_t size) {
  ReplyParser parser(rules);
  ReplyParser::Parts all;
  std::string calls;
  for (size_t first = 0; first < text.size(); first += size) {
    const ReplyParser::Parts parts = parser.push(text.substr(first, size), first + size >= text.size());
    all.reasoning += parts.reasoning;
    all.preamble += parts.preamble;
    all.answer += parts.answer;
    for (const CallPiece& piece : parts.calls)
      calls += piece.name + piece.arguments + (piece.ending == CallPiece::Ending::broken ? '!' + piece.text : "");
  }
  EXPECT_TRUE(!rules.tools.empty() || all.preamble + all.answer == text);
  return fmt::format("{}|{}|{}", all.reasoning, all.answer, calls);
}

void expect_parts(const ReplyRules& rules, std::string_view text, std::string_view expected) {
  for (size_t size = 1; size <= text.size(); ++size)
    ASSERT_EQ(parse(rules, text, size), expected) << text << " in pieces of " << size;
}

ReplyRules with_tools(std::string_view signs) {
  const std::string parameters = R"({"properties": {"text": {"type": "string"}, "count": {"type": "integer"},
                                     "either": {"type": ["string", "integer"]}, "list": {"type": "array"}}})";
  ReplyRules rules{.syntax = ReplySyntax(signs)};
  constrain(rules, {.tools = {{.name = "get", .parameters = parameters}, {.name = "get_all"}}}, {}, small_vocabulary());
  return rules;
}

TEST(ReplyParser, PartsReasoningHoweverTheTextIsCut) {
  const ReplyRules open{.reasoning = ReasoningStart::open};
  expect_parts({}, "\n<think>\nIs 1 < 2 </t>?\n</think>\n\nYes. </think> ", "Is 1 < 2 </t>?|Yes. </think> |");
  expect_parts(open, "Hm.</think>No.", "Hm.|No.|");
  expect_parts({}, "<think>\n\n</think>\n\nAt once.", "|At once.|");
  expect_parts(open, "Cut off </thi", "Cut off </thi||");
  expect_parts({}, " Say <think> here", "| Say <think> here|");
  expect_parts({}, " <thi", "| <thi|");
}

TEST(ReplyParser, TakesProseBeforeCallsAndGivesBackWhatIsNoCall) {
  const ReplyRules rules = with_tools(hermes);
  const std::string call =
      "<tool_call>\n{\"name\": \"get\", \"arguments\": {\"text\": \"}</tool_call>\"}}\n</tool_call>";
  const std::string parsed = R"(get{"text": "}</tool_call>"})";
  expect_parts(rules, "Let me <look>.\n\n" + call + "\n" + call + "\n", "|Let me <look>.|" + parsed + parsed);
  expect_parts(rules, call + "</tool_call>", "|</tool_call>|" + parsed);
  expect_parts(rules, R"(A <tool_call>{"name": "other"} )", R"(|A <tool_call>{"name": "other"} |)");
  expect_parts(rules, "A <tool_call> tag", "|A <tool_call> tag|");
  expect_parts(rules, R"(<tool_call>{"name":"get","arguments":{"te)",
               R"(||get{"te!<tool_call>{"name":"get","arguments":{"te)");
  expect_parts(rules, R"(<tool_call>{"name":"get_all","arguments":{}}</too)", "||get_all{}");
}

TEST(ReplyParser, TakesACallInReasoningOnlyIfTheTurnEndsWithIt) {
  const ReplyRules rules = with_tools(hermes);
  const std::string call = R"(<tool_call>{"name":"get","arguments":{}}</tool_call>)";
  expect_parts(rules, "<think>Say " + call + " or not.</think>No.", "Say " + call + " or not.|No.|");
  expect_parts(rules, "<think>A <tool_call> then.\n" + call + "\n", "A <tool_call> then.||get{}");
  expect_parts(rules, "<think>" + call + " or", call + " or||");
}

TEST(ReplyParser, TypesBareArgumentsByTheirSchema) {
  const auto call = [](std::string_view key, std::string_view value) {
    return fmt::format("<tool_call>\n<function=get>\n<parameter={}>\n{}\n</parameter>\n</function>\n</tool_call>", key,
                       value);
  };
  const ReplyRules rules = with_tools(coder);
  expect_parts(rules, call("text", "  indented\n"), R"(||get{"text":"  indented\n"})");
  expect_parts(rules, call("text", "12"), R"(||get{"text":"12"})");
  expect_parts(rules, call("count", "12"), R"(||get{"count":12})");
  expect_parts(rules, call("either", "12") + call("either", "007") + call("either", "1.5"),
               R"(||get{"either":12}get{"either":"007"}get{"either":"1.5"})");
  expect_parts(rules, call("list", R"(['it\'s "', True, "</parameter>"])"),
               R"(||get{"list":["it's \"", true, "</parameter>"]})");
}

TEST(ReplyParser, FollowsTheChannelsOfGptOss) {
  const ReplyRules rules = with_tools("<|channel|>analysis to=");
  const std::string thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant";
  expect_parts(rules, thought + "<|channel|>final<|message|>Yes.", "Hm.|Yes.|");
  expect_parts(rules, thought + " to=functions.get<|channel|>commentary json<|message|>{}", "Hm.||get{}");
  expect_parts(rules,
               "<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant"
               "<|channel|>commentary to=functions.get_all <|constrain|>json<|message|>{}",
               "|Wait.|get_all{}");
}

TEST(ReplyParser, TakesBareJsonAsACallOnlyAtTheStartAndWithAKnownName) {
  const ReplyRules rules = with_tools("<|start_header_id|> ipython");
  const std::string call = R"({"name": "get", "parameters": {}})";
  expect_parts(rules, call, "||get{}");
  expect_parts(rules, "Write " + call, "|Write " + call + "|");
  expect_parts(rules, R"({"name": "Ada"})", R"(|{"name": "Ada"}|)");
  EXPECT_TRUE(grammar::Automaton(rules.grammar->automaton).matches(rules.grammar->start, R"({"name": "Ada"})"));
}

}  // namespace
}  // namespace puna::testing
