#pragma once

#include <string_view>

#include "grammar/automaton.h"
#include "grammar/token_index.h"

namespace puna::grammar {

/// The rule `root` of a grammar in llama.cpp's syntax. Fails with the line of a fault.
Language compile_gbnf(Automaton& automaton, std::string_view source, const TokenIndex& tokens);

}  // namespace puna::grammar
