#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>

#include "base/units.h"
#include "options/values.h"
#include "text/pattern.h"

namespace puna::speech {

/// How a probability for each moment becomes spans of speech.
struct SpanRules {
  float threshold = 0.5F;
  Seconds least_speech{0.25};
  Seconds least_silence{0.1};
  Seconds padding{0.03};
};

struct CueLimits {
  size_t line_characters = 42;
  size_t lines = 2;
  Seconds duration{7};
};

/// What a transcription is asked for.
struct Settings {
  std::optional<size_t> language;  // in spoken_languages; detected if there is none
  bool only_detects_language = false;
  bool translates = false;
  std::string prompt;
  bool carries_prompt = false;
  size_t most_context = SIZE_MAX;  // earlier tokens that a window is given
  Seconds offset{};
  Seconds duration{};      // 0 for all
  size_t source_rows = 0;  // 0 for the model's

  size_t beams = 5;
  size_t samples = 5;  // at a temperature above 0
  float temperature = 0;
  float temperature_step = 0.2F;
  bool falls_back = true;
  float least_entropy = 2.4F;
  float least_log_probability = -1;
  float silence_threshold = 0.6F;
  bool suppresses_symbols = true;
  std::optional<Pattern> suppressed;

  bool has_timestamps = true;
  bool times_words = false;
  size_t segment_characters = 0;  // 0 for no limit
  CueLimits cues;
  bool diarizes = false;
  bool marks_turns = false;

  bool uses_vad = false;
  SpanRules vad;
  Seconds longest_speech{};  // 0 for a whole window
};

/// A flag of whisper-cli. Its first long spelling, with underscores, is a field of whisper-server.
struct Setting {
  std::string_view section;
  std::string_view signature;
  std::string_view help;
  Setter (*bind)(Settings& settings);

  std::string_view long_signature() const { return signature.substr(signature.find("--")); }
  std::string field() const;
};

std::span<const Setting> setting_table();

}  // namespace puna::speech
