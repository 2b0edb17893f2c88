#pragma once

#include <functional>
#include <map>

#include "grammar/shapes.h"

namespace puna::grammar {

/// How values are written. The default is JSON, with keys in the order of the schema.
struct Notation {
  Language fence = nothing;       // if set, strings stand unescaped between two of these, and keys are bare
  bool has_python_words = false;  // True, False and None will do too
  bool takes_any_order = false;
};

/// How an object's members are written. Its key and strings come as their characters, and its other values as text.
struct MemberForm {
  std::function<Language(Language key, Language strings, Language others)> write;
  Language separator = empty;
  bool has_bare_keys = false;
};

/// Turns schemas into the texts of their values. The automaton needs a `finish` afterwards.
class SchemaWriter {
 public:
  SchemaWriter(Automaton& automaton, Schemas& schemas, const Notation& notation);

  Language value(Schema schema);
  /// What may stand between the braces of those of its values that are objects.
  Language members(Schema schema, const MemberForm& form);

  /// Strings with their quotes, or the other values.
  Language join(Language strings, Language others);
  /// The notation's own.
  MemberForm member_form();
  /// With bounded white space within the two brackets.
  Language enclose(std::string_view brackets, Language inside);

 private:
  Language strings_of(Schema schema);
  Language others_of(Schema schema);
  Language write(const Shape& shape);
  Language write_number(const Shape& shape);
  Language write_items(const Shape& shape);
  Language write_members(const Shape& shape, const MemberForm& form);
  Language write_other_members(const Shape& shape, const MemberForm& form);

  Automaton& automaton_;
  Schemas& schemas_;
  Notation notation_;
  Numbers numbers_;
  Language text_;
  Language space_;
  Language comma_;
  Language free_string_;
  std::map<Schema, Language> rules_;                // of the values that are not strings
  std::vector<std::pair<Schema, Language>> queue_;  // those still to be defined
  bool is_defining_ = false;
};

}  // namespace puna::grammar
