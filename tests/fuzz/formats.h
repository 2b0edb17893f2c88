#pragma once

#include <cstdlib>
#include <random>

#include "grammar/format.h"
#include "grammar/matcher.h"
#include "grammar/small_vocabulary.h"

namespace puna::testing {

/// A source either fails with an Error, or gives a grammar in which a walk at random never gets stuck.
inline void walk_format(const grammar::Format& format) {
  try {
    const auto compiled = std::make_shared<grammar::Grammar>();
    compiled->start = compile_format(compiled->automaton, format, small_vocabulary());
    grammar::Matcher matcher(compiled, small_vocabulary());
    std::minstd_rand random(format.source.size());
    for (size_t length = 0; length < 24; ++length) {
      std::vector<Token> allowed;
      matcher.allowed().for_each([&](Token token) { allowed.push_back(token); });
      if (allowed.empty()) std::abort();
      const Token token = allowed[random() % allowed.size()];
      if (token == end_token) return;
      matcher.accept(token);
    }
  } catch (const Error&) {
    return;
  }
}

}  // namespace puna::testing
