#include "speech/recording.h"

#include <algorithm>

namespace puna::speech {
namespace {

constexpr Time frame = Activity::frame_samples;
/// Whisper's first timestamp is within a second, and after a long silence it invents.
constexpr Time most_margin = one_second;
/// Across a pause of this length, Whisper often loses its place.
constexpr Time long_pause = 4 * one_second;

/// Whisper is used to ordinary levels.
void bring_to_usual_level(std::span<float> samples) {
  float peak = 0;
  for (const float sample : samples) peak = std::max(peak, std::abs(sample));
  if (peak < 1e-9F || (peak > 0.03F && peak < 2)) return;
  for (float& sample : samples) sample *= 0.5F / peak;
}

}  // namespace

std::optional<Span> Window::narrowed(Span span) const {
  std::optional<Span> result;
  for (const Span& each : speech) {
    if (each.end <= span.begin || each.begin >= span.end) continue;
    result = Span{result ? result->begin : std::max(each.begin, span.begin), std::min(each.end, span.end)};
  }
  return result;
}

Recording::Recording(AudioReader& reader, const Silero* detector, const Settings& settings)
    : reader_(reader),
      activity_(detector, settings.vad),
      mutes_pauses_(detector != nullptr),
      limit_(settings.duration > Seconds() ? to_time(settings.offset + settings.duration) : INT64_MAX) {}

void Recording::read_more() {
  has_ended_ = !reader_.read(reader_.channels() == 2 ? stereo_ : samples_);
  for (size_t index = 2 * samples_.size(); index < stereo_.size(); index += 2)
    samples_.push_back((stereo_[index] + stereo_[index + 1]) / 2);
  for (; judged_ + frame <= samples_.size(); judged_ += frame)
    activity_.add(std::span(samples_).subspan(judged_).first<frame>());
}

void Recording::move_to(Span needed) {
  while (true) {
    const Time gone = std::clamp<Time>(needed.begin - first_, 0, static_cast<Time>(judged_)) / frame * frame;
    samples_.erase(samples_.begin(), samples_.begin() + gone);
    if (!stereo_.empty()) stereo_.erase(stereo_.begin(), stereo_.begin() + 2 * gone);
    activity_.drop_first(static_cast<size_t>(gone / frame));
    first_ += gone;
    judged_ -= static_cast<size_t>(gone);
    if (has_ended_ || end() >= needed.end) return;
    read_more();
  }
}

std::vector<Span> Recording::speech_within(Span range, bool takes_loud) const {
  std::vector<Span> spans;
  for (const Span& span : activity_.spans(takes_loud)) {
    const Span part{std::max(first_ + span.begin, range.begin), std::min(first_ + span.end, range.end)};
    if (part.length() > 0) spans.push_back(part);
  }
  return spans;
}

std::vector<float> Recording::samples_of(const Window& window) const {
  std::vector<float> samples(static_cast<size_t>(window.time.length()));
  for (const Span& span : mutes_pauses_ ? window.speech : std::vector{window.time})
    std::copy_n(samples_.begin() + (span.begin - first_), span.length(),
                samples.begin() + (span.begin - window.time.begin));
  bring_to_usual_level(samples);
  return samples;
}

std::optional<Window> Recording::window_at(Time start, Time most_length) {
  move_to({start - Activity::reach, start + most_length + Activity::reach});
  if (start >= length()) return std::nullopt;
  Window window{.time = {start, std::min(start + most_length, length())}};
  std::vector<Span> speech = speech_within(window.time, true);
  if (speech.empty()) return window;
  if (speech.front().begin - start > std::min(most_margin, most_length / 2))
    return Window{.time = {start, speech.front().begin}};
  const auto pause = std::ranges::adjacent_find(
      speech, [](const Span& first, const Span& second) { return second.begin - first.end >= long_pause; });
  if (pause != speech.end()) speech.erase(pause + 1, speech.end());
  window.cuts_speech =
      speech.back().end + std::min(most_margin, most_length / 4) > window.time.end && window.time.end < length();
  window.time.end = std::min(window.time.end, speech.back().end + most_margin);
  window.speech = std::move(speech);
  window.is_steady = speech_within(window.time, false).empty();
  window.samples = samples_of(window);
  return window;
}

std::string Recording::speaker(Span span) const {
  std::array<double, 2> levels{};
  const auto last = std::min(static_cast<size_t>(2 * (span.end - first_)), stereo_.size());
  for (auto index = static_cast<size_t>(2 * (span.begin - first_)); index < last; ++index)
    levels[index % 2] += std::abs(stereo_[index]);
  constexpr double lead = 1.1;
  return levels[0] > lead * levels[1] ? "0" : levels[1] > lead * levels[0] ? "1" : "?";
}

}  // namespace puna::speech
