#pragma once

#include <string>

#include "grammar/schema_reader.h"
#include "grammar/token_index.h"

namespace puna::grammar {

/// The form that a text must have, as a user gave it.
struct Format {
  enum class Kind : uint8_t { gbnf, regex, schema };

  Kind kind = Kind::schema;
  std::string source;
  bool is_strict = true;  // otherwise a schema's keywords that cannot be enforced are only logged
};

/// Ready to be stepped. Fails on a fault in the source, and when no text has the format.
Language compile_format(Automaton& automaton, const Format& format, const TokenIndex& tokens);

void require_fair_size(std::string_view source);

/// Fails on the first keyword that was passed over, or else logs each, once in the life of the process.
void report_unenforced(const Schemas& schemas, bool is_strict, std::string_view owner);

}  // namespace puna::grammar
