// The keywords that choose between values and combine schemas.
#include "grammar/schema_reader.h"

namespace puna::grammar {
namespace {

bool is_beyond_grammars(std::string_view keyword, const JsonValue& value) {
  if (keyword == "uniqueItems") return value.is(JsonType::true_value);
  if (keyword == "minProperties") return value.text != "0";
  if (keyword == "unevaluatedItems" || keyword == "unevaluatedProperties") return !value.is(JsonType::true_value);
  return keyword == "contains" || keyword == "maxProperties" || keyword == "$dynamicRef" || keyword == "$recursiveRef";
}

/// All values but the objects that fail these.
Shapes objects_with(std::vector<Shape::Property> properties) {
  Shapes shapes = Shapes::everything();
  shapes.list.back().properties = std::move(properties);
  return shapes;
}

}  // namespace

SchemaReader::SchemaReader(Automaton& automaton, std::string_view text)
    : automaton_(automaton),
      numbers_(automaton),
      document_(parse_json(text)),
      references_(document_),
      schemas_(automaton) {}

Schema SchemaReader::schema_of(const JsonValue& value) {
  if (value.is(JsonType::false_value)) return no_value;
  if (value.is(JsonType::true_value) || (value.is(JsonType::object) && value.keys.empty())) return any_value;
  if (!value.is(JsonType::object)) fail("a schema should be an object, true or false");
  const auto [known, is_new] = known_.try_emplace(&value);
  if (is_new) known->second = schemas_.define([this, &value] { return read(value); });
  return known->second;
}

void SchemaReader::attempt(std::string_view keyword, const std::function<void()>& work) {
  try {
    work();
  } catch (const Unenforceable& reason) {
    schemas_.pass_over(keyword, reason.what());
    ++failed_attempts_;
  }
}

Shapes SchemaReader::read(const JsonValue& schema) {
  const size_t failed_before = failed_attempts_;
  Shapes shapes = read_types(schema);
  for (Shape& shape : shapes.list) {
    if (shape.type == JsonType::number) read_number(schema, shape);
    if (shape.type == JsonType::string) read_string(schema, shape);
    if (shape.type == JsonType::array) read_array(schema, shape);
    if (shape.type == JsonType::object) read_object(schema, shape);
  }
  for (size_t index = 0; index < schema.keys.size(); ++index)
    attempt(schema.keys[index], [&] { narrow(schema, schema.keys[index], schema.items[index], shapes); });
  shapes.is_whole &= failed_attempts_ == failed_before;
  return shapes;
}

void SchemaReader::narrow(const JsonValue& schema, std::string_view keyword, const JsonValue& value, Shapes& shapes) {
  const auto shapes_of = [&](const JsonValue* part) -> const Shapes& {
    return schemas_.shapes(part == nullptr ? any_value : schema_of(*part));
  };
  const bool takes_list = keyword == "enum" || keyword == "allOf" || keyword == "anyOf" || keyword == "oneOf";
  if (takes_list && !value.is(JsonType::array)) fail("{} should be a list", keyword);
  if (is_beyond_grammars(keyword, value)) throw Unenforceable("it is not supported");

  if (keyword == "const" || keyword == "enum") {
    shapes = schemas_.intersect(shapes, read_constants(takes_list ? value.items : std::span(&value, 1)));
  } else if (keyword == "$ref") {
    const JsonValue* target = references_.resolve(schema, value.text);
    if (target == nullptr || !value.is(JsonType::string))
      throw Unenforceable(fmt::format("{} is not in the schema, and nothing is fetched", quote(value.text)));
    shapes = schemas_.intersect(shapes, shapes_of(target));
  } else if (keyword == "allOf") {
    for (const JsonValue& part : value.items) shapes = schemas_.intersect(shapes, shapes_of(&part));
  } else if (keyword == "anyOf" || keyword == "oneOf") {
    std::optional<Shapes> exactly_one;
    if (keyword == "oneOf") attempt(keyword, [&] { exactly_one = read_alternatives(shapes, value, true); });
    shapes = exactly_one ? *std::move(exactly_one) : read_alternatives(shapes, value, false);
  } else if (keyword == "not") {
    shapes = schemas_.subtract(shapes, shapes_of(&value));
  } else if (keyword == "if" && (schema.find("then") != nullptr || schema.find("else") != nullptr)) {
    Shapes met = schemas_.intersect(schemas_.intersect(shapes, shapes_of(&value)), shapes_of(schema.find("then")));
    met.add(schemas_.subtract(schemas_.intersect(shapes, shapes_of(schema.find("else"))), shapes_of(&value)));
    shapes = std::move(met);
  } else if (keyword == "dependentRequired" || keyword == "dependentSchemas" || keyword == "dependencies") {
    for (size_t index = 0; index < value.keys.size(); ++index)
      shapes = schemas_.intersect(shapes, read_dependency(value.keys[index], value.items[index]));
  }
}

Shapes SchemaReader::read_constants(std::span<const JsonValue> values) {
  const auto constant = [this](const JsonValue& value) {
    return schemas_.define([this, &value] { return read_constants({&value, 1}); });
  };
  Shapes shapes;
  Shape strings{.type = JsonType::string, .text = nothing, .is_utf8 = true};
  Shape numbers{.type = JsonType::number, .text = nothing, .spelling = nothing};
  for (const JsonValue& value : values) {
    if (value.is(JsonType::string)) {
      strings.text = automaton_.either(strings.text, automaton_.literal(value.text));
    } else if (value.is(JsonType::number)) {
      numbers.text = automaton_.either(numbers.text, numbers_.equal(value.text));
      numbers.spelling = automaton_.either(numbers.spelling, automaton_.literal(value.text));
    } else if (value.is(JsonType::array)) {
      const auto size = static_cast<uint32_t>(value.items.size());
      Shape& array = shapes.list.emplace_back(Shape{.type = value.type, .least_items = size, .most_items = size});
      std::ranges::transform(value.items, std::back_inserter(array.first_items), constant);
    } else {
      Shape& shape = shapes.list.emplace_back(Shape{.type = value.type, .other_keys = {{anything, no_value}}});
      for (size_t index = 0; index < value.keys.size(); ++index)
        shape.properties.push_back({value.keys[index], constant(value.items[index]), true});
    }
  }
  shapes.list.insert(shapes.list.end(), {strings, numbers});
  return shapes;
}

Shapes SchemaReader::read_alternatives(const Shapes& base, const JsonValue& list, bool is_exclusive) {
  Shapes all;
  for (const JsonValue& alternative : list.items) {
    Shapes own = schemas_.intersect(base, schemas_.shapes(schema_of(alternative)));
    for (const JsonValue& other : list.items) {
      if (is_exclusive && &other != &alternative)
        own = schemas_.subtract(std::move(own), schemas_.shapes(schema_of(other)));
    }
    all.add(std::move(own));
  }
  return all;
}

/// The key is missing, or what it needs holds.
Shapes SchemaReader::read_dependency(const std::string& key, const JsonValue& needs) {
  Shapes present{{{.type = JsonType::object, .properties = {{key, any_value, true}}}}};
  if (!needs.is(JsonType::array)) present = schemas_.intersect(present, schemas_.shapes(schema_of(needs)));
  for (const JsonValue& name : needs.items) {
    if (needs.is(JsonType::array)) present = schemas_.intersect(present, objects_with({{name.text, any_value, true}}));
  }
  present.add(objects_with({{key, no_value}}));
  return present;
}

}  // namespace puna::grammar
