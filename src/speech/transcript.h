#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/token.h"
#include "base/units.h"
#include "media/audio_reader.h"

namespace puna::speech {

/// Samples from the start of the file, or between two moments.
using Time = int64_t;

inline constexpr Time one_second = speech_rate;
inline Time to_time(Seconds seconds) { return std::llround(seconds.count() * one_second); }
inline int64_t to_milliseconds(Time time) { return time / (one_second / 1000); }
inline double to_seconds(Time time) { return static_cast<double>(to_milliseconds(time)) / 1000; }

struct Span {
  Time begin = 0;
  Time end = 0;

  Time length() const { return end - begin; }
};

/// A token, or several that spell whole characters only together.
struct Piece {
  std::vector<Token> tokens;
  std::string text;  // valid UTF-8 on one line, with any space that comes before it
  float probability = 0;
  Span time;  // its segment's, unless words are timed
};

struct Word {
  std::vector<Piece> pieces;  // at least one

  std::string text() const;
  Span time() const { return {pieces.front().time.begin, pieces.back().time.end}; }
  float probability() const;
};

struct Segment {
  Span time;
  std::vector<Word> words;
  std::string speaker;  // "0", "1" or "?", if it was asked for
  bool ends_turn = false;
  // Of its window.
  Time window_start = 0;
  float temperature = 0;
  float mean_log_probability = 0;
  float silence_probability = 0;

  std::string text() const;
};

struct Summary {
  Time duration = 0;  // of what was read
  size_t language = 0;
  std::vector<float> language_probabilities;  // in the first speech; empty if there was none, or for an English model
};

}  // namespace puna::speech
