#include "chat/call_writer.h"

#include <fmt/format.h>

#include "grammar/json_value.h"
#include "jinja/text.h"

namespace puna {
namespace {

using grammar::escape_json;
using grammar::JsonType;
using grammar::JsonValue;

std::string write_python(const JsonValue& value, bool is_call = false) {
  constexpr std::array words = {"None", "False", "True"};
  if (value.type < JsonType::number) return words.at(static_cast<size_t>(value.type));
  if (value.type < JsonType::array)
    return value.is(JsonType::number) ? value.text : '"' + escape_json(value.text) + '"';
  std::vector<std::string> parts;
  for (size_t index = 0; index < value.items.size(); ++index) {
    const std::string label = value.keys.empty() ? ""
                              : is_call          ? value.keys[index] + '='
                                                 : '"' + escape_json(value.keys[index]) + "\": ";
    parts.push_back(label + write_python(value.items[index]));
  }
  const std::string_view brackets = is_call ? "()" : value.is(JsonType::array) ? "[]" : "{}";
  return fmt::format("{}{}{}", brackets[0], fmt::join(parts, ", "), brackets[1]);
}

}  // namespace

void append(MarkedText& target, const MarkedText& more) { jinja::append(target, more, {0, more.text.size()}); }

MarkedText write_calls(const CallSyntax& syntax, std::span<const ToolCall> calls) {
  MarkedText text;
  for (size_t index = 0; index < calls.size(); ++index) {
    const std::string id = std::to_string(index);
    const std::string& arguments = calls[index].arguments;
    text.text += index > 0 && syntax.before_next.exists() ? syntax.before_next.write(id)
                                                          : syntax.opening.write() + syntax.before_first.write(id);
    append(text, jinja::all_literal(calls[index].name));
    text.text += syntax.after_name.write(id);
    const bool is_python = syntax.style == ArgumentStyle::python;
    append(text, jinja::all_literal(is_python ? write_python(grammar::parse_json(arguments), true) : arguments));
    text.text += syntax.after_arguments.write(id);
  }
  text.text += syntax.closing.write();
  return text;
}

MarkedText describe_tools(const CallSyntax& syntax, std::span<const ToolDefinition> tools) {
  MarkedText text{"You can call these tools:\n"};
  for (const ToolDefinition& tool : tools) {
    const MarkedText line = jinja::all_literal(fmt::format(R"({{"name": "{}", "description": "{}", "parameters": {}}})",
                                                           escape_json(tool.name), escape_json(tool.description),
                                                           tool.parameters.empty() ? "{}" : tool.parameters));
    append(text, line);
    text.text += '\n';
  }
  const ToolCall example{.name = "tool_name", .arguments = R"({"parameter": "value"})"};
  text.text += "\nTo call one, write this, and wait for its result:\n";
  append(text, write_calls(syntax, {&example, 1}));
  return text;
}

}  // namespace puna
