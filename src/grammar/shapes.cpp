#include "grammar/shapes.h"

#include <memory>
#include <utility>

#include "grammar/characters.h"

namespace puna::grammar {
namespace {

constexpr size_t most_depth = 200;
constexpr size_t most_work = size_t{1} << 21;
/// That one shape may fall into when others are taken from it, and that an intersection may have beyond its parts.
constexpr size_t most_pieces = 64;

/// A schema is needed to work out itself.
class Circular : public Error {
 public:
  using Error::Error;
};

}  // namespace

Shapes Shapes::everything() {
  Shapes all;
  for (uint8_t type = 0; type <= static_cast<uint8_t>(JsonType::object); ++type)
    all.list.push_back({static_cast<JsonType>(type)});
  return all;
}

void Shapes::add(Shapes other) {
  std::ranges::move(other.list, std::back_inserter(list));
  is_whole &= other.is_whole;
}

Schemas::Schemas(Automaton& automaton) : automaton_(automaton), numbers_(automaton) {
  entries_.push_back({.negation = no_value, .shapes = Shapes::everything()});
  entries_.push_back({.negation = any_value, .shapes = Shapes()});
}

void Schemas::spend(const Shape& shape) {
  work_ += 1 + shape.properties.size() + shape.first_items.size() + shape.other_keys.size();
  for (const Shape::Property& each : shape.properties) work_ += each.name.size() / 16;
  if (work_ > most_work) fail("the schema is too large, or has too many combinations");
}

void Schemas::pass_over(std::string_view keyword, std::string_view reason) { unenforced_.emplace(keyword, reason); }

Schema Schemas::define(std::function<Shapes()> work_out) {
  const auto schema = static_cast<Schema>(entries_.size());
  entries_.push_back({.work_out = std::move(work_out), .parts = {schema}});
  return schema;
}

Schema Schemas::both(Schema first, Schema second) {
  if (first == no_value || second == no_value) return no_value;
  if (first == any_value || second == any_value) return first == any_value ? second : first;
  // The order is kept, since it is that of an object's keys.
  std::vector<Schema> parts = entries_[first].parts;
  const auto has = [&](std::optional<Schema> part) { return std::ranges::find(parts, part) != parts.end(); };
  for (const Schema part : entries_[second].parts) {
    if (has(entries_[part].negation)) return no_value;
    if (!has(part)) parts.push_back(part);
  }
  if (parts.size() == entries_[first].parts.size()) return first;
  if (parts.size() > most_depth) throw Unenforceable("too many schemas apply to one value");
  const auto [known, is_new] = intersections_.try_emplace(parts);
  if (is_new) {
    known->second = define([this, parts] { return intersect_parts(parts); });
    entries_.back().parts = parts;
  }
  return known->second;
}

Schema Schemas::negation(Schema schema) {
  if (const std::optional<Schema> known = entries_[schema].negation) return *known;
  const Schema opposite = define([this, schema] { return negate(schema); });
  entries_[opposite].is_negative = true;
  entries_[opposite].negation = schema;
  entries_[schema].negation = opposite;
  return opposite;
}

const Shapes& Schemas::shapes(Schema schema) {
  Entry& entry = entries_[schema];
  if (entry.shapes) return *entry.shapes;
  if (entry.is_busy) throw Circular("$ref: a schema is made of itself, with no object or array between");
  if (depth_ == most_depth) fail("the schema nests more than {} deep", most_depth);
  const auto leave = [&](Entry* left) {
    left->is_busy = false;
    --depth_;
  };
  entry.is_busy = true;
  ++depth_;
  const std::unique_ptr<Entry, decltype(leave)> visit(&entry, leave);
  return entry.shapes.emplace(entry.work_out());
}

/// The negative parts come last, since taking from a narrow shape leaves out less than taking from everything.
Shapes Schemas::intersect_parts(const std::vector<Schema>& parts) {
  Shapes result = Shapes::everything();
  for (const bool is_negative : {false, true}) {
    for (const Schema part : parts) {
      if (entries_[part].is_negative != is_negative) continue;
      try {
        result = is_negative ? subtract(result, shapes(negation(part))) : intersect(result, shapes(part));
      } catch (const Unenforceable& reason) {
        if (is_negative) result = intersect(result, shapes(part));
        if (!is_negative) pass_over("allOf", reason.what());
        result.is_whole = false;
      }
    }
  }
  return result;
}

Shapes Schemas::negate(Schema schema) {
  try {
    return subtract(Shapes::everything(), shapes(schema));
  } catch (const Unenforceable&) {
    // No value is the safe answer. Once a keyword is passed over nothing is safe, and too many is better than none.
    Shapes rough = unenforced_.empty() ? Shapes() : Shapes::everything();
    rough.is_whole = false;
    return rough;
  }
}

Schema Schemas::value_of(const Shape& object, std::string_view key) {
  const auto named = std::ranges::find(object.properties, key, &Shape::Property::name);
  if (named != object.properties.end()) return named->value;
  const auto holds = [&](const Shape::OtherKeys& others) { return automaton_.matches(others.keys, key); };
  const auto others = std::ranges::find_if(object.other_keys, holds);
  return others == object.other_keys.end() ? no_value : others->value;
}

Shape::Property& Schemas::property_of(Shape& object, const std::string& name) {
  work_ += object.properties.size() / 16;
  spend({});
  const auto named = std::ranges::find(object.properties, name, &Shape::Property::name);
  if (named != object.properties.end()) return *named;
  return object.properties.emplace_back(Shape::Property{name, value_of(object, name)});
}

Shape Schemas::intersect(Shape first, const Shape& second) {
  spend(first);
  spend(second);
  first.text = automaton_.both(first.text, second.text);
  first.is_utf8 |= second.is_utf8;
  first.is_integer |= second.is_integer;
  first.spelling = automaton_.both(first.spelling, second.spelling);

  first.first_items.resize(std::max(first.first_items.size(), second.first_items.size()), first.later_items);
  for (size_t index = 0; index < first.first_items.size(); ++index)
    first.first_items[index] = both(first.first_items[index], second.item(index));
  first.later_items = both(first.later_items, second.later_items);
  first.least_items = std::max(first.least_items, second.least_items);
  first.most_items = std::min(first.most_items, second.most_items);

  for (const Shape::Property& property : second.properties)
    property_of(first, property.name).is_required |= property.is_required;
  for (Shape::Property& property : first.properties)
    property.value = both(property.value, value_of(second, property.name));
  for (const Shape::OtherKeys& own : std::exchange(first.other_keys, {})) {
    for (const Shape::OtherKeys& other : second.other_keys) {
      if (const Language keys = automaton_.both(own.keys, other.keys); keys != nothing)
        first.other_keys.push_back({keys, both(own.value, other.value)});
    }
  }
  if (first.other_keys.size() > most_pieces) throw Unenforceable("too many patterns overlap");
  first.lists_keys |= second.lists_keys;
  first.invites_other_keys |= second.invites_other_keys;
  return first;
}

Shapes Schemas::intersect(const Shapes& first, const Shapes& second) {
  Shapes result{.is_whole = first.is_whole && second.is_whole};
  for (const Shape& one : first.list) {
    work_ += second.list.size() / 8;
    spend({});
    for (const Shape& other : second.list) {
      if (one.type != other.type) continue;
      // Looking into values pays only where alternatives multiply.
      const size_t depth = result.list.empty() || result.list.back().type != one.type ? 0 : 1;
      if (Shape shape = intersect(one, other); !is_void(shape, depth)) result.list.push_back(std::move(shape));
      if (result.list.size() > first.list.size() + second.list.size() + most_pieces)
        throw Unenforceable("it has too many combinations");
    }
  }
  return result;
}

bool Schemas::is_void(Schema schema, size_t depth) {
  if (schema == no_value || schema == any_value || depth == 0) return schema == no_value;
  try {
    const Shapes& own = shapes(schema);
    return own.is_whole && std::ranges::all_of(own.list, [&](const Shape& each) { return is_void(each, depth - 1); });
  } catch (const Circular&) {
    return false;
  } catch (const Unenforceable&) {
    return false;
  }
}

bool Schemas::is_void(const Shape& shape, size_t depth) {
  spend(shape);
  if (shape.is_utf8) return shape.text == nothing;
  if (shape.text != anything) {
    const Language texts = shape.type == JsonType::string ? any_text(automaton_) : numbers_.decimals();
    const Language whole = shape.is_integer ? numbers_.multiples(1) : anything;
    return automaton_.both(automaton_.both(texts, whole), shape.text) == nothing;
  }
  if (shape.least_items > shape.most_items) return true;
  for (size_t index = 0; index < shape.least_items && index <= shape.first_items.size(); ++index) {
    if (is_void(shape.item(index), depth)) return true;
  }
  return std::ranges::any_of(
      shape.properties, [&](const Shape::Property& each) { return each.is_required && is_void(each.value, depth); });
}

/// No shape says "some item fails", so that is asked of each of the first items, and of the one after them.
void Schemas::subtract_array(const Shape& first, const Shape& second, Shapes& rest) {
  if (second.least_items > 0)
    rest.list.push_back(intersect(first, {.type = first.type, .most_items = second.least_items - 1}));
  if (second.most_items < unbounded)
    rest.list.push_back(intersect(first, {.type = first.type, .least_items = second.most_items + 1}));
  const size_t count = std::max(first.first_items.size(), second.first_items.size()) + 1;
  for (uint32_t index = 0; index < count; ++index) {
    Shape failing{.type = first.type, .first_items = std::vector(index + 1, any_value), .least_items = index + 1};
    failing.first_items.back() = negation(second.item(index));
    rest.list.push_back(intersect(first, failing));
  }
  rest.is_whole &= second.later_items == any_value || std::min(first.most_items, second.most_items) <= count;
}

/// Likewise, only a key that one of the two names is asked to fail.
void Schemas::subtract_object(const Shape& first, const Shape& second, Shapes& rest) {
  const auto add = [&](const std::string& name, Schema value, bool is_required) {
    if (is_required && value == no_value) return;
    rest.list.push_back(intersect(first, {.type = first.type, .properties = {{name, value, is_required}}}));
  };
  for (const auto& [name, value, is_required] : second.properties) {
    if (is_required) add(name, no_value, false);
    // A key that the model would not write anyway need not be made to fail.
    if (first.is_closed() &&
        std::ranges::find(first.properties, name, &Shape::Property::name) == first.properties.end()) {
      rest.is_whole &= value == any_value;
    } else {
      add(name, negation(value), true);
    }
  }
  for (const Shape::Property& own : first.properties) {
    if (std::ranges::find(second.properties, own.name, &Shape::Property::name) == second.properties.end())
      add(own.name, negation(value_of(second, own.name)), true);
  }
  const auto all_are = [](const Shape& shape, Schema value) {
    return std::ranges::all_of(shape.other_keys, [&](const Shape::OtherKeys& keys) { return keys.value == value; });
  };
  rest.is_whole &= all_are(second, any_value) || all_are(first, no_value);
}

void Schemas::subtract(const Shape& first, const Shape& second, Shapes& rest) {
  spend(first);
  if (first.type != second.type || is_void(intersect(first, second))) return rest.list.push_back(first);
  Shapes pieces;
  if (first.type == JsonType::array) subtract_array(first, second, pieces);
  if (first.type == JsonType::object) subtract_object(first, second, pieces);
  if (first.type == JsonType::string || first.type == JsonType::number) {
    const Language taken = automaton_.both(second.text, second.is_integer ? numbers_.multiples(1) : anything);
    pieces.list.emplace_back(first).text = automaton_.except(first.text, taken);
  }
  std::erase_if(pieces.list, [&](const Shape& piece) { return is_void(piece); });
  rest.add(std::move(pieces));
}

Shapes Schemas::subtract(Shapes first, const Shapes& second) {
  if (!second.is_whole) throw Unenforceable("it negates a schema that is known only in part");
  spend({});
  const size_t most = first.list.size() + most_pieces;
  for (const Shape& taken : second.list) {
    for (const Shape& shape : std::exchange(first.list, {})) subtract(shape, taken, first);
    if (first.list.size() > most) throw Unenforceable("its alternatives overlap in too many ways");
  }
  return first;
}

}  // namespace puna::grammar
