#include "chat/reply_syntax.h"

#include <algorithm>

namespace puna {
namespace {

using enum ArgumentStyle;

CallSyntax hermes(std::string_view family, std::vector<std::string_view> signs) {
  return {.family = family,
          .signs = std::move(signs),
          .opening = {"<tool_call>"},
          .before_first = {R"(^{~"name":%")"},
          .before_next = {R"(^<tool_call>^{~"name":%")"},
          .after_name = {R"(",%"arguments":%)"},
          .after_arguments = {"~}^</tool_call>"}};
}

CallSyntax json_list(std::string_view family, std::string_view opening, Marker after_arguments) {
  return {.family = family,
          .signs = {opening},
          .opening = {opening},
          .before_first = {R"(~[~{~"name":%")"},
          .before_next = {R"(,%{~"name":%")"},
          .after_name = {R"(",%"arguments":%)"},
          .after_arguments = std::move(after_arguments),
          .closing = {"~]"}};
}

CallSyntax dsml(std::string_view family, std::string_view sign, Marker opening, Marker closing) {
  return {.family = family,
          .signs = {"｜DSML｜", sign},
          .opening = std::move(opening),
          .before_first = {R"(^<｜DSML｜invoke name=")"},
          .before_next = {R"(^<｜DSML｜invoke name=")"},
          .after_name = {R"(">)"},
          .after_arguments = {"^</｜DSML｜invoke>"},
          .closing = std::move(closing),
          .style = tagged,
          .before_key = {R"(^<｜DSML｜parameter name=")"},
          .before_value = {R"(" string="true">)"},
          .before_json = {R"(" string="false">)"},
          .after_value = {"</｜DSML｜parameter>"}};
}

CallSyntax lfm(std::string_view sign) {
  return {.family = "LFM2",
          .signs = {sign},
          .opening = {"<|tool_call_start|>"},
          .before_first = {"["},
          .before_next = {",%"},
          .closing = {"]<|tool_call_end|>"},
          .style = python};
}

/// The first whose signs a template has is its own.
const std::vector<CallSyntax>& call_syntaxes() {
  static const std::vector<CallSyntax> all = {
      dsml("DeepSeek V3.2", "function_calls>", {"<｜DSML｜function_calls>"}, {"^</｜DSML｜function_calls>"}),
      dsml("DeepSeek V4", "tool_calls>", {"<｜DSML｜tool_calls>"}, {"^</｜DSML｜tool_calls>"}),
      {.family = "DeepSeek R1",
       .signs = {"<｜tool▁calls▁begin｜>", "```json"},
       .opening = {"<｜tool▁calls▁begin｜>"},
       .before_first = {"<｜tool▁call▁begin｜>function<｜tool▁sep｜>"},
       .before_next = {"^<｜tool▁call▁begin｜>function<｜tool▁sep｜>"},
       .after_name = {"\n```json\n"},
       .after_arguments = {"^```<｜tool▁call▁end｜>"},
       .closing = {"<｜tool▁calls▁end｜>"}},
      {.family = "DeepSeek V3.1",
       .signs = {"<｜tool▁calls▁begin｜>"},
       .opening = {"<｜tool▁calls▁begin｜>"},
       .before_first = {"<｜tool▁call▁begin｜>"},
       .before_next = {"<｜tool▁call▁begin｜>"},
       .after_name = {"<｜tool▁sep｜>"},
       .after_arguments = {"<｜tool▁call▁end｜>"},
       .closing = {"<｜tool▁calls▁end｜>"}},
      {.family = "Kimi K2",
       .signs = {"<|tool_calls_section_begin|>"},
       .opening = {"<|tool_calls_section_begin|>"},
       .before_first = {"~<|tool_call_begin|>functions."},
       .before_next = {"~<|tool_call_begin|>functions."},
       .after_name = {":#<|tool_call_argument_begin|>"},
       .after_arguments = {"~<|tool_call_end|>"},
       .closing = {"~<|tool_calls_section_end|>"}},
      {.family = "gpt-oss",
       .signs = {"<|channel|>", "to="},
       .opening = {"<|channel|>commentary to=functions.", "<|channel|>analysis to=functions.", " to=functions."},
       .after_name = {"%<|constrain|>json<|message|>", " json<|message|>", " code<|message|>", "<|message|>",
                      "<|channel|>commentary json<|message|>", "<|channel|>commentary%<|constrain|>json<|message|>",
                      "<|channel|>commentary<|message|>"}},
      {.family = "Gemma 4",
       .signs = {"<|tool_call>"},
       .opening = {"<|tool_call>"},
       .before_first = {"call:"},
       .before_next = {"<|tool_call>call:"},
       .after_arguments = {"<tool_call|>"},
       .style = fenced,
       .fence = {R"(<|"|>)"}},
      {.family = "GLM",
       .signs = {"<arg_key>"},
       .opening = {"<tool_call>"},
       .before_next = {"~<tool_call>"},
       .after_arguments = {"~</tool_call>"},
       .style = tagged,
       .before_key = {"~<arg_key>"},
       .before_value = {"</arg_key>~<arg_value>"},
       .after_value = {"</arg_value>"}},
      {.family = "Seed-OSS",
       .signs = {"<seed:tool_call>"},
       .opening = {"<seed:tool_call>"},
       .before_first = {"^<function="},
       .before_next = {"^<seed:tool_call>^<function="},
       .after_name = {">"},
       .after_arguments = {"^</function>^</seed:tool_call>"},
       .style = tagged,
       .before_key = {"^<parameter="},
       .before_value = {">"},
       .after_value = {"</parameter>"}},
      {.family = "Qwen3-Coder",
       .signs = {"<tool_call>", "<function="},
       .opening = {"<tool_call>"},
       .before_first = {"^<function="},
       .before_next = {"^<tool_call>^<function="},
       .after_name = {">"},
       .after_arguments = {"^</function>^</tool_call>"},
       .style = tagged,
       .before_key = {"^<parameter="},
       .before_value = {">\n"},
       .after_value = {"\n</parameter>", "</parameter>"}},
      {.family = "Command R7B",
       .signs = {"<|START_ACTION|>"},
       .opening = {"<|START_ACTION|>"},
       .before_first = {R"([^{"tool_call_id":%"#",%"tool_name":%")"},
       .before_next = {R"(,^{"tool_call_id":%"#",%"tool_name":%")"},
       .after_name = {R"(",%"parameters":%)"},
       .after_arguments = {"}"},
       .closing = {"^]<|END_ACTION|>"}},
      {.family = "Mistral",
       .signs = {"[TOOL_CALLS]", "[ARGS]"},
       .opening = {"[TOOL_CALLS]"},
       .before_next = {"[TOOL_CALLS]"},
       .after_name = {"[ARGS]", "[CALL_ID]#[ARGS]"}},
      json_list("Mistral Nemo", "[TOOL_CALLS]", {"~}", R"(,%"id":%"#"})"}),
      json_list("Granite 3", "<|tool_call|>", {"~}"}),
      lfm("<|tool_list_start|>"),
      lfm("List of tools: ["),
      hermes("Hermes", {"<tool_call>"}),
      {.family = "Llama 3",
       .signs = {"<|start_header_id|>", "ipython"},
       .opening = {R"({~"name":%")", R"(<|python_tag|>{~"name":%")", R"({~"type":%"function",%"name":%")",
                   R"(<|python_tag|>{~"type":%"function",%"name":%")"},
       .after_name = {R"(",%"parameters":%)"},
       .after_arguments = {"~}"},
       .is_whole_answer = true},
      hermes("generic", {})};
  return all;
}

const std::vector<ReasoningSyntax>& reasoning_syntaxes() {
  static const std::vector<ReasoningSyntax> all = {
      {.sign = "<|channel|>analysis",
       .opening = {"<|channel|>analysis<|message|>"},
       .closing = {"<|end|><|start|>assistant"},
       .before_answer = {"<|channel|>final<|message|>", "<|channel|>final <|constrain|>json<|message|>"},
       .ignored = {"<|channel|>final<|message|>", "<|channel|>final <|constrain|>#<|message|>",
                   "<|channel|>commentary<|message|>", "<|end|><|start|>assistant"}},
      {.sign = "<|START_THINKING|>",
       .opening = {"<|START_THINKING|>"},
       .closing = {"<|END_THINKING|>"},
       .before_answer = {"<|START_RESPONSE|>", ""},
       .ignored = {"<|START_RESPONSE|>", "<|END_RESPONSE|>"}},
      {.sign = "<|channel>thought", .opening = {"<|channel>thought"}, .closing = {"<channel|>"}},
      {.sign = "<seed:think>", .opening = {"<seed:think>"}, .closing = {"</seed:think>"}},
      {.sign = "[THINK]", .opening = {"[THINK]"}, .closing = {"[/THINK]"}},
      {.sign = "think>", .opening = {"<think>"}, .closing = {"</think>"}}};
  return all;
}

}  // namespace

ReplySyntax::ReplySyntax(std::string_view template_source) {
  const auto has = [&](std::string_view sign) { return template_source.find(sign) != std::string_view::npos; };
  calls =
      &*std::ranges::find_if(call_syntaxes(), [&](const auto& each) { return std::ranges::all_of(each.signs, has); });
  const std::vector<ReasoningSyntax>& kinds = reasoning_syntaxes();
  reasoning = &*std::ranges::find_if(kinds.begin(), kinds.end() - 1, has, &ReasoningSyntax::sign);
  is_known_to_reason = has(reasoning->sign);
}

bool ReplySyntax::mentions(std::string_view spelling) const {
  const std::array markers = {&reasoning->opening,  &reasoning->closing, &reasoning->ignored,     &calls->opening,
                              &calls->before_first, &calls->after_name,  &calls->after_arguments, &calls->closing,
                              &calls->fence,        &calls->before_key,  &calls->before_value,    &calls->after_value};
  return !spelling.empty() &&
         std::ranges::any_of(markers, [&](const Marker* each) { return each->mentions(spelling); });
}

}  // namespace puna
