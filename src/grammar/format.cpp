#include "grammar/format.h"

#include "base/log.h"
#include "grammar/gbnf.h"
#include "grammar/regex.h"
#include "grammar/schema_writer.h"

namespace puna::grammar {
namespace {

Language compile_schema(Automaton& automaton, const Format& format) {
  SchemaReader reader(automaton, format.source);
  const Language value = SchemaWriter(automaton, reader.schemas(), {}).value(reader.root());
  report_unenforced(reader.schemas(), format.is_strict, "the schema");
  automaton.finish();
  if (!automaton.is_possible(value) && !reader.schemas().shapes(reader.root()).is_whole)
    fail("a negation cannot be enforced: only a key or an item that the schema does not list could satisfy it");
  return value;
}

}  // namespace

void require_fair_size(std::string_view source) {
  constexpr size_t most_bytes = size_t{4} << 20;
  if (source.size() > most_bytes) fail("it has {} bytes, and the limit is {}", source.size(), most_bytes);
}

void report_unenforced(const Schemas& schemas, bool is_strict, std::string_view owner) {
  for (const auto& [keyword, reason] : schemas.unenforced()) {
    if (is_strict) fail("{} cannot be enforced: {}", keyword, reason);
    log::warning_once(fmt::format("{} of {} is not enforced: {}", keyword, owner, reason));
  }
}

Language compile_format(Automaton& automaton, const Format& format, const TokenIndex& tokens) {
  require_fair_size(format.source);
  const Language language = format.kind == Format::Kind::gbnf    ? compile_gbnf(automaton, format.source, tokens)
                            : format.kind == Format::Kind::regex ? compile_regex(automaton, format.source)
                                                                 : compile_schema(automaton, format);
  if (!automaton.is_possible(language)) fail("no text can satisfy it");
  return language;
}

}  // namespace puna::grammar
