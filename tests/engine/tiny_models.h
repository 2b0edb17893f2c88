#pragma once

#include <random>
#include <string>
#include <vector>

#include "base/token.h"
#include "models/fixture.h"
#include "models/synthetic.h"

namespace puna::testing {

/// A fixture's name, or SHAPE:TYPE.
inline Checkpoint open_tiny_model(const std::string& name) {
  return name.find(':') == std::string::npos ? open_fixture(name) : synthetic_model(name);
}

/// All are in every tiny model's vocabulary.
inline std::vector<Token> random_tokens(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random() % 256);
  return tokens;
}

}  // namespace puna::testing
