#pragma once

#include "sampling/candidates.h"
#include "sampling/vocabulary.h"

namespace puna {

/// llama.cpp's stage for filling in code: it goes on only while the model is sure of itself, and otherwise ends.
void keep_confident(Candidates& candidates, const SamplerVocabulary& vocabulary);

}  // namespace puna
