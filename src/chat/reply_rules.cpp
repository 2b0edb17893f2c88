#include "chat/reply_rules.h"

#include "base/log.h"
#include "grammar/schema_writer.h"

namespace puna {
namespace {

using namespace grammar;

ToolOutline::Types types_of(Schemas& schemas, Schema schema) {
  ToolOutline::Types types = 0;
  for (const Shape& shape : schemas.shapes(schema).list) {
    types |= ToolOutline::bit_of(shape.type);
    if (shape.type == JsonType::number && !shape.is_integer) types |= ToolOutline::fractions;
  }
  return types;
}

ToolOutline outline_of(const std::string& name, Schemas& schemas, Schema parameters) {
  ToolOutline outline{.name = name, .other_types = 0};
  for (const Shape& shape : schemas.shapes(parameters).list) {
    if (shape.type != JsonType::object) continue;
    for (const Shape::Property& each : shape.properties) outline.types[each.name] |= types_of(schemas, each.value);
    for (const Shape::OtherKeys& each : shape.other_keys) outline.other_types |= types_of(schemas, each.value);
  }
  return outline;
}

class ReplyGrammar {
 public:
  ReplyGrammar(Automaton& automaton, ReplyRules& rules, const TokenIndex& tokens)
      : automaton_(automaton), rules_(rules), syntax_(*rules.syntax.calls), tokens_(tokens) {}

  void add_tool(const ToolDefinition& tool) {
    require_fair_size(tool.parameters);
    // A generator writes no `properties`, or none in it, for a function without parameters.
    constexpr std::string_view no_parameters = R"({"additionalProperties": false})";
    const JsonValue parameters = parse_json(tool.parameters.empty() ? "{}" : tool.parameters);
    const JsonValue* listed = parameters.find("properties");
    const bool takes_none = std::ranges::all_of(parameters.keys,
                                                [&](const std::string& key) {
                                                  return key == "type" || key == "title" || key == "description" ||
                                                         (key == "properties" && listed->keys.empty());
                                                }) &&
                            (listed != nullptr || parameters.keys.empty());
    try {
      add_call(tool, takes_none ? no_parameters : tool.parameters);
    } catch (const Error& error) {
      if (tool.is_strict) throw;
      log::warning_once(
          fmt::format("the parameters of the tool {} are not enforced: {}", quote(tool.name), error.what()));
      automaton_.rest();
      add_call(tool, "{}");
    }
  }

  Language write(const Conversation& conversation, Language format) {
    const bool is_free = !rules_.has_format && conversation.tool_choice != ToolChoice::required;
    const ReasoningSyntax& reasoning = *rules_.syntax.reasoning;
    const Language opening = of(syntax_.opening);
    const Language space = some_space(automaton_);
    const Language further =
        conversation.takes_parallel_calls ? automaton_.sequence(of(syntax_.before_next), calls_) : nothing;
    // Space that might lead to another call must not commit the model to one.
    const Language calls = automaton_.sequence({of(syntax_.before_first), calls_, automaton_.repeat(further),
                                                of(syntax_.closing), further == nothing ? empty : space});

    Language answer = automaton_.sequence({space, opening, calls});
    if (is_free && syntax_.is_whole_answer) {
      const Language call_start = automaton_.sequence({space, opening, names_, of(syntax_.after_name), anything});
      answer = automaton_.either(answer, automaton_.except(anything, call_start));
    } else if (is_free) {
      // A model whose reasoning is cut short may try to open it again.
      const Language text = automaton_.except(anything, automaton_.sequence({space, of(reasoning.opening), anything}));
      answer = automaton_.either(automaton_.sequence(automaton_.both(automaton_.through(opening), text), calls),
                                 automaton_.both(without(opening), text));
    } else if (conversation.tool_choice != ToolChoice::required) {
      const Language lead = conversation.continue_final_message ? empty : of(reasoning.before_answer);
      answer = automaton_.either(answer, automaton_.sequence(lead, format));
    }

    const Language closing = of(reasoning.closing);
    const Language thought = automaton_.either(automaton_.sequence({automaton_.through(closing), space, answer}),
                                               is_free ? without(closing) : nothing);
    if (rules_.reasoning == ReasoningStart::open) return thought;
    const bool may_reason = is_free || (rules_.reasoning == ReasoningStart::possible &&
                                        rules_.syntax.is_known_to_reason && conversation.enable_thinking != false);
    return automaton_.either(answer,
                             may_reason ? automaton_.sequence({space, of(reasoning.opening), thought}) : nothing);
  }

 private:
  Language of(const Marker& marker) { return marker.language(automaton_, tokens_); }
  Language without(Language marker) {
    return automaton_.except(anything, automaton_.sequence({anything, marker, anything}));
  }

  void add_call(const ToolDefinition& tool, std::string_view parameters) {
    SchemaReader reader(automaton_, parameters);
    const Language arguments = write_arguments(reader);
    ToolOutline outline = outline_of(tool.name, reader.schemas(), reader.root());
    report_unenforced(reader.schemas(), tool.is_strict, "the tool " + quote(tool.name));
    automaton_.finish();
    if (!automaton_.is_possible(arguments)) fail("no object satisfies its parameters");
    const Language name = automaton_.literal(tool.name);
    names_ = automaton_.either(names_, name);
    const Language rest = automaton_.sequence({of(syntax_.after_name), arguments, of(syntax_.after_arguments)});
    calls_ = automaton_.either(calls_, automaton_.sequence(name, automaton_.group(rest)));
    rules_.tools.push_back(std::move(outline));
  }

  /// Models often give arguments in an order of their own, and some templates sort them.
  Language write_arguments(SchemaReader& reader) {
    const ArgumentStyle style = syntax_.style;
    SchemaWriter writer(automaton_, reader.schemas(),
                        {.fence = of(syntax_.fence),
                         .has_python_words = style == ArgumentStyle::python || style == ArgumentStyle::tagged,
                         .takes_any_order = true});
    if (style == ArgumentStyle::tagged) return writer.members(reader.root(), tagged_form());
    MemberForm form = writer.member_form();
    if (style != ArgumentStyle::python) return writer.enclose("{}", writer.members(reader.root(), form));
    form.has_bare_keys = true;
    form.write = [&](Language key, Language strings, Language others) {
      return automaton_.sequence({key, automaton_.literal("="), writer.join(strings, others)});
    };
    return writer.enclose("()", writer.members(reader.root(), form));
  }

  MemberForm tagged_form() {
    const auto write_member = [this, before_key = of(syntax_.before_key), before_value = of(syntax_.before_value),
                               before_json = of(syntax_.before_json), any_end = of(syntax_.after_value),
                               usual_end = of(syntax_.after_value.usual())](Language key, Language strings,
                                                                            Language others) {
      // Where one ending has a line end in front, the other could make a string look longer than it is read.
      const Language end = strings == any_text(automaton_) ? any_end : usual_end;
      const Language text = automaton_.both(automaton_.sequence(strings, end), automaton_.through(any_end));
      const Language json = automaton_.sequence({before_json == nothing ? before_value : before_json, others, any_end});
      return automaton_.sequence({before_key, key, automaton_.either(automaton_.sequence(before_value, text), json)});
    };
    return {.write = write_member, .has_bare_keys = true};
  }

  Automaton& automaton_;
  ReplyRules& rules_;
  const CallSyntax& syntax_;
  const TokenIndex& tokens_;
  Language names_ = nothing;
  Language calls_ = nothing;  // each from its name to the end of its arguments
};

}  // namespace

void constrain(ReplyRules& rules, const Conversation& conversation, const std::optional<Format>& format,
               const TokenIndex& tokens) {
  const auto result = std::make_shared<Grammar>();
  Automaton& automaton = result->automaton;
  rules.has_format = format.has_value();
  Language answer = format ? compile_format(automaton, *format, tokens) : nothing;
  if (format && conversation.continue_final_message && rules.reasoning != ReasoningStart::open) {
    answer = automaton.step(answer, conversation.messages.back().content);
    if (answer == nothing) fail("the assistant's message that is to be continued does not start in this format");
  }
  ReplyGrammar writer(automaton, rules, tokens);
  for (const ToolDefinition& tool : conversation.tools) {
    if (!conversation.may_call(tool)) continue;
    try {
      writer.add_tool(tool);
    } catch (const Error& error) {
      throw ToolError(fmt::format("the tool {}: {}", quote(tool.name), error.what()));
    }
  }
  result->start = writer.write(conversation, answer);
  rules.grammar = result;
}

}  // namespace puna
