#pragma once

#include "speech/recording.h"
#include "speech/search.h"
#include "speech/words.h"

namespace puna::speech {

/// The tokens between two timestamps.
struct Stretch {
  Span time;
  std::vector<HeardToken> tokens;  // of text
  bool ends_turn = false;
};

struct WindowResult {
  std::vector<Stretch> stretches;
  Time next_start = 0;  // of the next window, which is after this one's
};

/// Where to go on after a window that gave no text.
Time start_after_silence(const Window& window);

/// What to keep of a reading, and where to go on. Text in a silence is dropped, and so is a last stretch that may be
/// cut short, which the next window then starts with.
WindowResult cut_at_timestamps(const Model& model, const Hypothesis& reading, const Window& window);

/// `starts` are from `align`, for all the stretches' tokens together.
void time_tokens(std::span<Stretch> stretches, std::span<const size_t> starts, const Window& window);

}  // namespace puna::speech
