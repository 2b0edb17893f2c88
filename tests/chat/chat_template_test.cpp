#include "chat/chat_template.h"

#include <gtest/gtest.h>

#include "support/support.h"

namespace puna {
namespace {

using puna::testing::fails_with;

constexpr std::string_view listing = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}";

/// With the literal bytes between « and ».
std::string shown(std::string_view source, const Conversation& conversation) {
  MarkedText result = ChatTemplate(source, {"<s>", "</s>"}).render(conversation);
  for (auto range = result.literal.rbegin(); range != result.literal.rend(); ++range) {
    result.text.insert(range->end, "»").insert(range->begin, "«");
  }
  return result.text;
}

Conversation instructed() {
  return {.messages = {{Role::system, "A"}, {Role::user, "q"}, {Role::assistant, "r"}, {Role::developer, "B"}}};
}

Conversation calling(std::string arguments) {
  return {.messages = {{Role::user, "q"},
                       {.role = Role::assistant, .tool_calls = {{"id1", "f", std::move(arguments)}}},
                       {.role = Role::tool, .content = "r", .tool_call_id = "id1"}}};
}

/// The comment makes it a template of a known family.
std::string with_calls(const std::string& body) {
  return "{# <tool_call> #}{% for m in messages %}{{ m.name }}{{ m.content }}{% for c in m.tool_calls %}" + body +
         "{% endfor %}{% endfor %}";
}

TEST(ChatTemplate, PutsInstructionsWhereTheTemplateShowsThem) {
  EXPECT_EQ(shown(listing, instructed()), "<system>A<user>«q»<assistant>r<system>B");
  EXPECT_EQ(shown("{# 'developer' #}" + std::string(listing), instructed()),
            "<system>A<user>«q»<assistant>r<developer>B");
  const auto refusing = [](const std::string& roles) {
    return "{{ raise_exception('no') if 'system' in " + roles + " | map(attribute='role') }}" + std::string(listing);
  };
  EXPECT_EQ(shown(refusing("messages[1:]"), instructed()), "<system>A\n\nB<user>«q»<assistant>r");
  EXPECT_EQ(shown(refusing("messages"), instructed()), "<user>A\n\nB\n\n«q»<assistant>r");
}

TEST(ChatTemplate, GivesArgumentsInTheFormThatTheTemplateTakes) {
  const std::string iterating =
      with_calls("{% for k, v in c.function.arguments.items() %}[{{ k }}={{ v }}]{% endfor %}");
  EXPECT_EQ(shown(iterating, calling(R"({"b": 1, "a": "x"})")), "«q»[«b»=1][«a»=«x»]«fr»");
  EXPECT_EQ(shown(iterating, calling("")), "«qfr»");
  EXPECT_EQ(shown(with_calls("{{ '=' + c.function.arguments }}"), calling(R"({"b":1})")), R"(«q»=«{"b":1}fr»)");
  EXPECT_EQ(shown(iterating, calling("{")), "«q»[«arguments»=«{»]«fr»");
  EXPECT_EQ(shown(iterating, calling("[]")), "«q»[«arguments»=«[]»]«fr»");
}

TEST(ChatTemplate, MarksToolsAndGivesNoneOrAnEmptyListWithout) {
  Conversation conversation{.messages = {{Role::user, "q"}}};
  EXPECT_EQ(shown("{{ tools }}{{ messages[0].content }}", conversation), "None«q»");
  EXPECT_EQ(shown("{{ tools | length }}{{ messages[0].content }}", conversation), "0«q»");
  conversation.tools = {{"f", "d", R"({"k": ["v"]})"}};
  EXPECT_EQ(shown("{{ tools[0].function | tojson }}", conversation),
            R"({"name": "«f»", "description": "«d»", "parameters": {"«k»": ["«v»"]}})");
}

TEST(ChatTemplate, PassesVariables) {
  const std::string_view source =
      "{{ bos_token }}{{ eos_token }} {{ enable_thinking }} {{ add_generation_prompt }} {{ effort }} {{ documents }}";
  EXPECT_EQ(shown(source, {}), "<s></s>  True  None");
  Conversation conversation{.template_arguments = R"({"enable_thinking": true, "effort": "low", "documents": ["d"]})",
                            .add_generation_prompt = false};
  EXPECT_EQ(shown(source, conversation), "<s></s> True False low ['«d»']");
  conversation.enable_thinking = false;
  EXPECT_EQ(shown("{{ enable_thinking }}", conversation), "False");
  EXPECT_TRUE(fails_with([&] { shown(source, {.template_arguments = "{a}"}); }, "the template's arguments"));
}

TEST(ChatTemplate, ContinuesTheFinalMessage) {
  const Conversation conversation{.messages = {{Role::user, "q"}, {Role::assistant, "It is "}},
                                  .continue_final_message = true};
  EXPECT_EQ(shown("{% for m in messages %}<{{ m.content }}>{% endfor %}", conversation), "<«q»><It is ");
  EXPECT_EQ(shown("{% for m in messages %}<{{ m.content | trim }}>{% endfor %}", conversation), "<«q»><It is");
  EXPECT_TRUE(fails_with([&] { shown("{{ messages[0].content }}", conversation); }, "leaves it out"));
  EXPECT_TRUE(fails_with([] { shown(listing, {.continue_final_message = true}); }, "no message to continue"));
}

TEST(BuiltinTemplates, ShowEveryMessageAndMarkTheUsers) {
  const Conversation conversation{.messages = {{Role::system, "Rule"}, {Role::user, "q"}, {Role::assistant, "Reply"}}};
  for (const std::string_view name : builtin_template_names()) {
    const std::string text = shown(builtin_template(name).value_or(""), conversation);
    EXPECT_LT(text.find("Rule"), text.find("«q»")) << name;
    EXPECT_LT(text.find("«q»"), text.find("Reply")) << name;
    EXPECT_NE(text.find("Reply"), std::string::npos) << name;
  }
  EXPECT_EQ(shown(builtin_template("ChatML").value_or(""), {.messages = {{Role::user, "q"}}}),
            "<|im_start|>user\n«q»<|im_end|>\n<|im_start|>assistant\n");
  EXPECT_FALSE(builtin_template("unknown"));
}

}  // namespace
}  // namespace puna
