#pragma once

#include <string_view>

#include "grammar/automaton.h"

// Regular expressions in ECMAScript's syntax. Both fail on back references, word boundaries, and look-arounds other
// than look-aheads at the start.
namespace puna::grammar {

/// The texts that match as a whole.
Language compile_regex(Automaton& automaton, std::string_view pattern);
/// The byte strings that have a match in them, as JSON Schema's `pattern` asks.
Language compile_search(Automaton& automaton, std::string_view pattern);

}  // namespace puna::grammar
