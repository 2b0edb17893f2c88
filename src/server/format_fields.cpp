#include "server/format_fields.h"

#include "runtime/prompts.h"

namespace puna::server {
namespace {

using grammar::Format;

std::string read_schema(const Field& field) {
  if (!field.is(Field::Kind::object) && !field.is(Field::Kind::boolean)) field.fail_expecting("a JSON Schema");
  return field.dump();
}

Format any_object() { return {.source = R"({"type": "object"})"}; }

/// "json" or a schema. Like Ollama, it passes over the keywords that it cannot enforce.
std::optional<Format> read_ollama_format(const Field& field) {
  if (field && !field.is(Field::Kind::text)) return Format{.source = read_schema(field), .is_strict = false};
  if (field.text("").empty()) return std::nullopt;
  if (field.text() != "json") field.fail_expecting(R"("json" or a JSON Schema)");
  return any_object();
}

/// Chat completions have the schema one level further down than the other dialects.
std::optional<Format> read_response_format(const Field& field) {
  const size_t type = field["type"] ? field["type"].choice({"text", "json_object", "json_schema"}) : 0;
  if (type == 0) return std::nullopt;
  const Field holder = field["json_schema"] ? field["json_schema"] : field;
  if (type == 1 && !holder["schema"]) return any_object();
  return Format{.source = read_schema(holder["schema"]), .is_strict = holder["strict"].boolean(true)};
}

std::optional<std::pair<Format, Field>> read_format(const Field& body, Dialect dialect) {
  std::optional<std::pair<Format, Field>> found;
  const auto add = [&](const std::optional<Format>& format, const Field& field) {
    if (format && found)
      field.refuse(fmt::format("a reply has one format, and {} gives another", found->second.name()));
    if (format) found.emplace(*format, field);
  };
  for (const auto& [kind, field] :
       {std::pair(Format::Kind::gbnf, body["grammar"]), {Format::Kind::regex, body["regex"]}}) {
    if (!field.text("").empty()) add(Format{kind, std::string(field.text())}, field);
  }
  if (const Field schema = body["json_schema"]) add(Format{.source = read_schema(schema)}, schema);
  if (dialect == Dialect::ollama) add(read_ollama_format(body["format"]), body["format"]);
  const Field text = body["text"].is(Field::Kind::object) ? body["text"]["format"] : Field();
  for (const Field& field : {body["response_format"], text, body["output_config"]["format"], body["output_format"]})
    add(read_response_format(field), field);
  if (const Field lazy = body["grammar_lazy"]; found && lazy.boolean(false))
    lazy.refuse("a grammar applies to the whole answer; give tools to a chat route instead");
  return found;
}

}  // namespace

std::shared_ptr<const ReplyRules> read_rules(const Call& call, const Prompt& prompt, const Conversation* conversation) {
  const auto own = read_format(call.body, call.dialect);
  const std::optional<Format> format = own ? own->first : call.service.options().reply.format;
  const LoadedModel& model = call.service.model();
  try {
    return conversation != nullptr ? chat_rules(model, *conversation, prompt, format) : text_rules(model, format);
  } catch (const ToolError& error) {
    call.body.any_of({"tools", "functions"}).refuse(error.what());
  } catch (const Error& error) {
    (own ? own->second : call.body["messages"]).refuse(error.what());
  }
}

}  // namespace puna::server
