#pragma once

#include <map>
#include <string>
#include <string_view>

#include "grammar/json_value.h"

namespace puna::grammar {

/// Finds what a `$ref` points to within one document, which outlives it. Nothing is ever fetched.
class SchemaReferences {
 public:
  explicit SchemaReferences(const JsonValue& root);

  /// Null when the document lacks it.
  const JsonValue* resolve(const JsonValue& from, std::string_view reference) const;

 private:
  void index(const JsonValue& schema, std::string base);

  std::map<const JsonValue*, std::string> bases_;  // of the schemas that have a reference
  std::map<std::string, const JsonValue*> named_;  // by `$id`, and by `$anchor` after that
};

}  // namespace puna::grammar
