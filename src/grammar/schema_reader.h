#pragma once

#include <map>
#include <string>

#include "grammar/schema_references.h"
#include "grammar/shapes.h"

namespace puna::grammar {

/// Gives the keywords of a JSON Schema their meaning as shapes. It reads draft 2020-12, and the spellings of earlier
/// drafts and of OpenAPI. A keyword that it does not know is an annotation.
class SchemaReader {
 public:
  /// Fails when the text is not JSON. A fault in a keyword shows when its schema is worked out.
  SchemaReader(Automaton& automaton, std::string_view text);
  SchemaReader(const SchemaReader&) = delete;
  SchemaReader& operator=(const SchemaReader&) = delete;

  Schema root() { return schema_of(document_); }
  Schemas& schemas() { return schemas_; }

 private:
  Schema schema_of(const JsonValue& value);
  Shapes read(const JsonValue& schema);
  void attempt(std::string_view keyword, const std::function<void()>& work);

  Shapes read_types(const JsonValue& schema);
  void read_number(const JsonValue& schema, Shape& shape);
  void read_string(const JsonValue& schema, Shape& shape);
  void read_array(const JsonValue& schema, Shape& shape);
  void read_object(const JsonValue& schema, Shape& shape);
  Shape read_other_keys(const JsonValue& schema);
  Language read_pattern(std::string_view pattern);

  void narrow(const JsonValue& schema, std::string_view keyword, const JsonValue& value, Shapes& shapes);
  Shapes read_constants(std::span<const JsonValue> values);
  Shapes read_alternatives(const Shapes& base, const JsonValue& list, bool is_exclusive);
  Shapes read_dependency(const std::string& key, const JsonValue& needs);

  Automaton& automaton_;
  Numbers numbers_;
  JsonValue document_;
  SchemaReferences references_;
  Schemas schemas_;
  std::map<const JsonValue*, Schema> known_;
  size_t failed_attempts_ = 0;
};

}  // namespace puna::grammar
