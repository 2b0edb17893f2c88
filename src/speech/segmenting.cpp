#include "speech/segmenting.h"

#include <algorithm>
#include <utility>

namespace puna::speech {
namespace {

/// How far a timestamp may be from the truth.
constexpr Time slack = one_second / 2;

/// The last has an end only if a timestamp closed it.
std::vector<Stretch> read_stretches(const Model& model, const Hypothesis& reading, const Window& window,
                                    bool& is_closed) {
  std::vector<Stretch> stretches;
  is_closed = true;
  Time now = window.time.begin;
  for (size_t index = 0; index < reading.tokens.size(); ++index) {
    const Token token = reading.tokens[index];
    if (model.is_time(token)) {
      now = std::min(window.time.begin + (token - model.first_time) * row_samples, window.time.end);
      if (!std::exchange(is_closed, true)) stretches.back().time.end = now;
    } else if (model.is_text(token)) {
      if (std::exchange(is_closed, false)) stretches.push_back({.time = {now, window.time.end}});
      stretches.back().tokens.push_back({token, reading.probabilities[index]});
    } else if (!stretches.empty()) {
      stretches.back().ends_turn = true;
    }
  }
  return stretches;
}

/// Whisper sometimes stops at a pause, as if that were the end.
bool has_speech_after(const Window& window, Time moment, bool is_promised) {
  return std::ranges::any_of(window.speech, [&](const Span& span) {
    return span.end - moment > (span.begin > moment || is_promised ? slack : 3 * slack);
  });
}

/// A token that follows a pause is aligned with the pause too.
Span last_spoken_part(const Window& window, Span span) {
  constexpr Time least = one_second / 5;
  Span part = span;
  for (const Span& speech : window.speech) {
    if (speech.begin + least <= span.end && speech.end > span.begin)
      part = {std::max(speech.begin, span.begin), std::min(speech.end, span.end)};
  }
  return part;
}

}  // namespace

Time start_after_silence(const Window& window) {
  // A few seconds of speech after long music do not keep a window from seeming silent.
  const Time overlap = std::min(5 * one_second, window.time.length() / 2);
  return window.cuts_speech ? std::max(window.speech.back().begin, window.time.end - overlap) : window.time.end;
}

WindowResult cut_at_timestamps(const Model& model, const Hypothesis& reading, const Window& window) {
  bool is_closed = false;
  WindowResult result{read_stretches(model, reading, window, is_closed), window.time.end};
  std::vector<Stretch>& stretches = result.stretches;
  if (stretches.empty()) return {.next_start = start_after_silence(window)};
  const bool is_cut = window.cuts_speech ? stretches.back().time.end > window.time.end - slack
                                         : !is_closed && reading.ending != Hypothesis::Ending::natural;
  const Time least_start = window.time.begin + std::min(slack, window.time.length());
  if (is_cut && stretches.size() > 1 && stretches[stretches.size() - 2].time.end >= least_start) stretches.pop_back();
  // A last timestamp that opens a segment says that there is more.
  const bool promises_more =
      reading.tokens.size() > 2 &&
      std::ranges::all_of(std::span(reading.tokens).last(2), [&](Token token) { return model.is_time(token); });
  if (const Time end = stretches.back().time.end; window.cuts_speech || has_speech_after(window, end, promises_more))
    result.next_start = std::max(end, least_start);
  for (Stretch& stretch : stretches) {
    const std::optional<Span> spoken = window.narrowed(stretch.time);
    if (!spoken) stretch.tokens.clear();
    stretch.time = spoken.value_or(Span());
    for (HeardToken& token : stretch.tokens) token.time = stretch.time;
  }
  std::erase_if(stretches, [](const Stretch& stretch) { return stretch.tokens.empty(); });
  return result;
}

void time_tokens(std::span<Stretch> stretches, std::span<const size_t> starts, const Window& window) {
  const auto moment = [&](size_t row) {
    return std::clamp(window.time.begin + static_cast<Time>(row) * row_samples, window.speech.front().begin,
                      window.speech.back().end);
  };
  for (size_t index = 0; Stretch & stretch : stretches) {
    for (HeardToken& token : stretch.tokens) {
      token.time = last_spoken_part(window, {moment(starts[index]), moment(starts[index + 1])});
      ++index;
    }
  }
}

}  // namespace puna::speech
