#pragma once

#include <span>

#include "sampling/candidates.h"
#include "sampling/settings.h"
#include "sampling/vocabulary.h"

// The stages that look back on the prompt and the reply so far.
namespace puna {

bool has_penalties(const SamplerSettings& settings);
/// The repeat, presence and frequency penalties.
void penalize_tokens(Candidates& candidates, std::span<const Token> history, const SamplerSettings& settings);

/// DRY: penalizes each token that would make the end of the history repeat more of an earlier phrase.
void penalize_phrases(Candidates& candidates, std::span<const Token> history, const SamplerSettings& settings,
                      const SamplerVocabulary& vocabulary);

}  // namespace puna
