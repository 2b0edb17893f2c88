// The keywords that apply to one type of value.
#include <charconv>
#include <set>
#include <utility>

#include "grammar/characters.h"
#include "grammar/regex.h"
#include "grammar/schema_reader.h"
#include "grammar/string_formats.h"

namespace puna::grammar {
namespace {

/// The search for a number that is in range and also a multiple tries each remainder.
constexpr uint32_t most_divisor = 100'000;

/// Null when the keyword is missing, or is null, as some generators write it.
const JsonValue* find_typed(const JsonValue& schema, std::string_view keyword, JsonType type, std::string_view what) {
  const JsonValue* value = schema.find(keyword);
  if (value == nullptr || value->is(JsonType::null)) return nullptr;
  if (!value->is(type)) fail("{} should be {}", keyword, what);
  return value;
}

uint32_t read_count(const JsonValue& schema, std::string_view keyword, uint32_t fallback) {
  const JsonValue* value = find_typed(schema, keyword, JsonType::number, "a number");
  if (value == nullptr) return fallback;
  const std::string_view text = value->text;
  if (text.find_first_of("-.") != text.npos) fail("{} should be a whole number from 0 up, but is {}", keyword, text);
  uint32_t count = unbounded;
  std::from_chars(text.begin(), text.end(), count);
  return count;
}

bool is_set(const JsonValue& schema, std::string_view keyword) {
  const JsonValue* value = schema.find(keyword);
  return value != nullptr && value->is(JsonType::true_value);
}

}  // namespace

Shapes SchemaReader::read_types(const JsonValue& schema) {
  constexpr std::array<std::string_view, 7> names = {"null",   "boolean", "boolean", "number",
                                                     "string", "array",   "object"};
  Shapes shapes = Shapes::everything();
  const JsonValue* type = schema.find("type");
  if (type == nullptr) return shapes;
  std::set<std::string_view> wanted;
  for (const JsonValue& each : type->is(JsonType::array) ? type->items : std::span(type, 1)) {
    if (each.text != "integer" && std::ranges::find(names, each.text) == names.end())
      fail("type should be null, boolean, integer, number, string, array or object, but is {}", quote(each.text));
    wanted.insert(each.text);
  }
  if (is_set(schema, "nullable")) wanted.insert("null");
  if (wanted.contains("integer") && wanted.insert("number").second)
    shapes.list[static_cast<size_t>(JsonType::number)].is_integer = true;
  std::erase_if(shapes.list,
                [&](const Shape& shape) { return !wanted.contains(names[static_cast<size_t>(shape.type)]); });
  return shapes;
}

void SchemaReader::read_number(const JsonValue& schema, Shape& shape) {
  const auto keep = [&](Language texts) { shape.text = automaton_.both(shape.text, texts); };
  for (const bool is_lower : {true, false}) {
    const auto keep_within = [&](const JsonValue& bound, bool or_equal) {
      keep(is_lower ? numbers_.above(bound.text, or_equal) : numbers_.below(bound.text, or_equal));
    };
    // In draft 4, it is a flag beside the other keyword.
    const std::string_view exclusive = is_lower ? "exclusiveMinimum" : "exclusiveMaximum";
    if (const JsonValue* bound = find_typed(schema, is_lower ? "minimum" : "maximum", JsonType::number, "a number"))
      keep_within(*bound, !is_set(schema, exclusive));
    if (const JsonValue* bound = schema.find(exclusive); bound != nullptr && bound->type >= JsonType::number)
      keep_within(*find_typed(schema, exclusive, JsonType::number, "a number"), false);
  }
  const JsonValue* step = find_typed(schema, "multipleOf", JsonType::number, "a number");
  if (step == nullptr) return;
  if (step->text.starts_with('-') || step->text == "0") fail("multipleOf should be above 0, but is {}", step->text);
  attempt("multipleOf", [&] {
    const bool is_whole = step->text.find('.') == std::string::npos;
    const uint32_t divisor = is_whole ? read_count(schema, "multipleOf", 0) : unbounded;
    if (divisor > most_divisor) throw Unenforceable(fmt::format("it must be a whole number up to {}", most_divisor));
    shape.is_integer = true;
    if (divisor > 1) keep(numbers_.multiples(divisor));
  });
}

Language SchemaReader::read_pattern(std::string_view pattern) {
  try {
    return compile_search(automaton_, pattern);
  } catch (const Error& error) {
    throw Unenforceable(error.what());
  }
}

void SchemaReader::read_string(const JsonValue& schema, Shape& shape) {
  if (const JsonValue* pattern = find_typed(schema, "pattern", JsonType::string, "a string"))
    attempt("pattern", [&] { shape.text = automaton_.both(shape.text, read_pattern(pattern->text)); });
  const uint32_t least = read_count(schema, "minLength", 0);
  const uint32_t most = read_count(schema, "maxLength", unbounded);
  shape.is_utf8 = least > 0 || most < unbounded;
  if (shape.is_utf8)
    shape.text = automaton_.both(shape.text, automaton_.repeat(any_character(automaton_), least, most));
  const JsonValue* format = find_typed(schema, "format", JsonType::string, "a string");
  const std::optional<std::string> formatted = format == nullptr ? std::nullopt : format_pattern(format->text);
  // By the standard a format only annotates, so it gives way to a pattern that means something else by its name.
  const Language text = formatted ? automaton_.both(compile_regex(automaton_, *formatted), shape.text) : nothing;
  if (text == nothing) return;
  shape.text = text;
  shape.is_utf8 = true;
}

void SchemaReader::read_array(const JsonValue& schema, Shape& shape) {
  const JsonValue* first = find_typed(schema, "prefixItems", JsonType::array, "a list");
  const JsonValue* later = schema.find("items");
  // As drafts before 2020 have it.
  if (later != nullptr && later->is(JsonType::array)) first = std::exchange(later, schema.find("additionalItems"));
  if (first != nullptr) {
    for (const JsonValue& item : first->items) shape.first_items.push_back(schema_of(item));
  }
  if (later != nullptr) shape.later_items = schema_of(*later);
  shape.least_items = read_count(schema, "minItems", 0);
  shape.most_items = read_count(schema, "maxItems", unbounded);
}

/// By patternProperties, which applies to listed keys too.
Shape SchemaReader::read_other_keys(const JsonValue& schema) {
  Shapes all{{{JsonType::object}}};
  const JsonValue* patterns = find_typed(schema, "patternProperties", JsonType::object, "an object");
  for (size_t index = 0; patterns != nullptr && index < patterns->keys.size(); ++index) {
    const Language keys = read_pattern(patterns->keys[index]);
    const std::vector<Shape::OtherKeys> parts = {{keys, schema_of(patterns->items[index])},
                                                 {automaton_.except(anything, keys)}};
    all = schemas_.intersect(all, {{{.type = JsonType::object, .other_keys = parts, .invites_other_keys = true}}});
  }
  return all.list.front();
}

void SchemaReader::read_object(const JsonValue& schema, Shape& shape) {
  Language matched = nothing;
  bool has_patterns = false;
  attempt("patternProperties", [&] {
    shape = read_other_keys(schema);
    if (const JsonValue* patterns = schema.find("patternProperties")) {
      for (const std::string& pattern : patterns->keys) matched = automaton_.either(matched, read_pattern(pattern));
    }
    has_patterns = true;
  });
  Shapes listed{{{JsonType::object}}};
  Shape& own = listed.list.front();
  if (const JsonValue* properties = find_typed(schema, "properties", JsonType::object, "an object")) {
    for (size_t index = 0; index < properties->keys.size(); ++index)
      own.properties.push_back({properties->keys[index], schema_of(properties->items[index])});
    own.lists_keys = !own.properties.empty();
  }
  // Without the patterns, it is not known which keys are additional.
  if (const JsonValue* others = schema.find("additionalProperties"); others != nullptr && has_patterns) {
    own.other_keys = {{automaton_.except(anything, matched), schema_of(*others)}, {matched}};
    own.invites_other_keys = true;
  }
  own.invites_other_keys |= !has_patterns;
  listed = schemas_.intersect({{shape}}, listed);

  Shape needed{JsonType::object};
  // Draft 3 has a flag by that name.
  if (const JsonValue* required = schema.find("required")) {
    for (const JsonValue& name : required->items) {
      if (!name.is(JsonType::string)) fail("required should be a list of strings");
      needed.properties.push_back({name.text, any_value, true});
    }
  }
  if (const JsonValue* names = schema.find("propertyNames")) {
    Language keys = nothing;
    const Shapes& allowed = schemas_.shapes(schema_of(*names));
    for (const Shape& each : allowed.list)
      keys = automaton_.either(keys, each.type == JsonType::string ? each.text : nothing);
    const std::vector<Shape::OtherKeys> parts = {{keys}, {automaton_.except(anything, keys), no_value}};
    listed = schemas_.intersect(listed, {{{.type = JsonType::object, .other_keys = parts}}});
  }
  listed = schemas_.intersect(listed, {{needed}});
  shape =
      listed.list.empty() ? Shape{.type = JsonType::object, .properties = {{"", no_value, true}}} : listed.list.front();
}

}  // namespace puna::grammar
