#pragma once

#include "speech/settings.h"
#include "speech/transcript.h"

namespace puna::speech {

/// Cuts a segment whose words are timed into as few as keep to the limits, of like length and best at punctuation.
/// Only a word that passes a limit alone may do so.
std::vector<Segment> split_into_cues(const Segment& segment, const CueLimits& limits);

/// As few lines as hold the words, of like length.
std::vector<std::string> wrap_lines(std::span<const Word> words, size_t line_characters);

}  // namespace puna::speech
