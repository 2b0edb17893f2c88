#pragma once

#include <cstdint>
#include <vector>

#include "text/special_tokens.h"
#include "text/steps.h"

namespace puna {

class Metadata;

/// What tokenizer.json does to text before and after its model.
struct ImportedSteps {
  std::vector<Step> normalizer;
  std::vector<Step> pre_tokenizer;
  std::vector<uint8_t> character_map;
  std::vector<PairItem> single;  // these two are empty where no post-processor adds tokens
  std::vector<PairItem> pair;
};

/// Fails, naming it, on a part that steps cannot reproduce.
ImportedSteps import_steps(const Metadata& settings);

}  // namespace puna
