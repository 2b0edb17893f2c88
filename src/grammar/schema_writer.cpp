#include "grammar/schema_writer.h"

#include <ranges>
#include <utility>

#include "grammar/characters.h"
#include "grammar/regex.h"

namespace puna::grammar {
namespace {

/// Each key costs work in proportion to the others, so a larger object keeps its order.
constexpr size_t most_unordered_keys = 64;

/// Any spelling that JSON has, but for a surrogate that lacks its partner.
constexpr std::string_view free_string =
    R"(([^"\\\x00-\x1f]|\\(["\\/bfnrt]|u([0-9a-cefA-CEF][0-9a-fA-F]{3}|[dD]([0-7][0-9a-fA-F]{2}|)"
    R"([89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}))))*)";

}  // namespace

SchemaWriter::SchemaWriter(Automaton& automaton, Schemas& schemas, const Notation& notation)
    : automaton_(automaton),
      schemas_(schemas),
      notation_(notation),
      numbers_(automaton),
      text_(any_text(automaton)),
      space_(compile_regex(automaton, R"(( |\n[ \t]{0,40})?)")),
      comma_(automaton.sequence(automaton.literal(","), space_)),
      free_string_(compile_regex(automaton, free_string)) {}

Language SchemaWriter::value(Schema schema) { return join(strings_of(schema), others_of(schema)); }

Language SchemaWriter::join(Language strings, Language others) {
  if (const Language fence = notation_.fence; fence != nothing) {
    const Language closed = automaton_.both(automaton_.sequence(strings, fence), automaton_.through(fence));
    return automaton_.either(automaton_.sequence(fence, closed), others);
  }
  const Language quote = automaton_.literal("\"");
  const Language inside = strings == text_ ? free_string_ : automaton_.escaped(strings);
  return automaton_.either(automaton_.sequence({quote, inside, quote}), others);
}

Language SchemaWriter::strings_of(Schema schema) {
  Language all = nothing;
  for (const Shape& shape : schemas_.shapes(schema).list) {
    if (shape.type != JsonType::string) continue;
    if (shape.text == anything) return text_;
    all = automaton_.either(all, shape.is_utf8 ? shape.text : automaton_.both(shape.text, text_));
  }
  return all;
}

/// The queue takes the place of a recursion as deep as the schema.
Language SchemaWriter::others_of(Schema schema) {
  const auto is_string = [](const Shape& shape) { return shape.type == JsonType::string; };
  if (std::ranges::all_of(schemas_.shapes(schema).list, is_string)) return nothing;
  const auto [known, is_new] = rules_.try_emplace(schema);
  if (is_new) queue_.emplace_back(schema, known->second = automaton_.declare_rule());
  if (std::exchange(is_defining_, true)) return known->second;
  while (!queue_.empty()) {
    const auto [next, rule] = queue_.back();
    queue_.pop_back();
    Language all = nothing;
    for (const Shape& shape : schemas_.shapes(next).list) all = automaton_.either(all, write(shape));
    automaton_.define_rule(rule, all);
  }
  is_defining_ = false;
  return known->second;
}

Language SchemaWriter::write(const Shape& shape) {
  const auto word = [&](std::string_view json, std::string_view python) {
    return automaton_.either(automaton_.literal(json),
                             notation_.has_python_words ? automaton_.literal(python) : nothing);
  };
  switch (shape.type) {
    case JsonType::null:
      return word("null", "None");
    case JsonType::false_value:
      return word("false", "False");
    case JsonType::true_value:
      return word("true", "True");
    case JsonType::number:
      return write_number(shape);
    case JsonType::array:
      return enclose("[]", write_items(shape));
    case JsonType::object:
      return enclose("{}", write_members(shape, member_form()));
    case JsonType::string:
      break;
  }
  return nothing;
}

Language SchemaWriter::write_number(const Shape& shape) {
  if (shape.text == anything) return shape.is_integer ? numbers_.short_integers() : numbers_.short_numbers();
  const Language whole = shape.is_integer ? numbers_.multiples(1) : anything;
  const Language usual = shape.spelling != anything ? automaton_.both(shape.spelling, whole)
                         : shape.is_integer         ? numbers_.short_integers()
                                                    : numbers_.short_decimals();
  const Language texts = automaton_.both(usual, shape.text);
  return texts != nothing ? texts : automaton_.both(automaton_.both(numbers_.decimals(), whole), shape.text);
}

Language SchemaWriter::enclose(std::string_view brackets, Language inside) {
  const Language end = automaton_.literal(brackets.substr(1));
  return automaton_.sequence({automaton_.literal(brackets.substr(0, 1)), space_, inside, space_, end});
}

Language SchemaWriter::write_items(const Shape& shape) {
  if (shape.least_items > shape.most_items) return nothing;
  if (shape.most_items == 0) return empty;
  const auto listed = static_cast<uint32_t>(std::clamp<size_t>(shape.first_items.size(), 1, shape.most_items));
  const uint32_t most = shape.most_items == unbounded ? unbounded : shape.most_items - listed;
  const Language later = most == 0 ? nothing : automaton_.sequence(comma_, value(shape.later_items));
  Language rest = automaton_.repeat(later, shape.least_items - std::min(shape.least_items, listed), most);
  for (uint32_t index = listed; index-- > 0;) {
    rest = automaton_.group(automaton_.sequence({index == 0 ? empty : comma_, value(shape.item(index)), rest}));
    if (index >= shape.least_items) rest = automaton_.optional(rest);
  }
  return rest;
}

MemberForm SchemaWriter::member_form() {
  const bool has_bare_keys = notation_.fence != nothing;
  const auto write_member = [this, has_bare_keys](Language key, Language strings, Language others) {
    // A fenced string that follows a space would be a text that the model has never seen.
    const Language gap = has_bare_keys ? empty : automaton_.optional(automaton_.literal(" "));
    return automaton_.sequence({has_bare_keys ? key : join(key, nothing), automaton_.literal(":"), gap,
                                automaton_.group(join(strings, others))});
  };
  return {write_member, comma_, has_bare_keys};
}

Language SchemaWriter::write_other_members(const Shape& shape, const MemberForm& form) {
  if (shape.is_closed()) return nothing;
  Language all = nothing;
  for (const auto& [keys, schema] : shape.other_keys) {
    if (schema == no_value) continue;
    Language listed = nothing;
    for (const Shape::Property& each : shape.properties)
      listed = automaton_.either(listed, automaton_.literal(each.name));
    const Language spellings = form.has_bare_keys ? compile_regex(automaton_, R"([\w.-]+)") : text_;
    const Language unlisted = automaton_.except(automaton_.both(spellings, keys), listed);
    all = automaton_.either(all, form.write(unlisted, strings_of(schema), others_of(schema)));
  }
  return all;
}

Language SchemaWriter::write_members(const Shape& shape, const MemberForm& form) {
  const auto member = [&](const Shape::Property& each) {
    return form.write(automaton_.literal(each.name), strings_of(each.value), others_of(each.value));
  };
  const Language extra = write_other_members(shape, form);
  if (notation_.takes_any_order && shape.properties.size() <= most_unordered_keys) {
    std::vector<Language> required;
    std::vector<Language> optional;
    for (const Shape::Property& each : shape.properties)
      (each.is_required ? required : optional).push_back(member(each));
    return automaton_.either(automaton_.any_order(required, optional, extra, form.separator),
                             required.empty() ? empty : nothing);
  }
  // From the last key to the first. `some` has one member or more of those from here on.
  Language some = automaton_.sequence(extra, automaton_.repeat(automaton_.sequence(form.separator, extra)));
  bool may_end = true;
  for (const Shape::Property& each : std::views::reverse(shape.properties)) {
    const Language rest =
        automaton_.either(automaton_.sequence(form.separator, automaton_.group(some)), may_end ? empty : nothing);
    some = automaton_.either(automaton_.sequence(member(each), rest), each.is_required ? nothing : some);
    may_end &= !each.is_required;
  }
  return automaton_.either(some, may_end ? empty : nothing);
}

Language SchemaWriter::members(Schema schema, const MemberForm& form) {
  Language all = nothing;
  for (const Shape& shape : schemas_.shapes(schema).list) {
    if (shape.type == JsonType::object) all = automaton_.either(all, write_members(shape, form));
  }
  return all;
}

}  // namespace puna::grammar
