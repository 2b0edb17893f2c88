#include "speech/activity.h"

#include <algorithm>

namespace puna::speech {
namespace {

constexpr SpanRules level_rules{.least_speech = Seconds(0.09), .least_silence = Seconds(0.3), .padding = Seconds(0.15)};
/// 6 dB. The frames of a steady noise differ by about half of that.
constexpr float least_rise = 4;
/// Below one step of 16-bit samples.
constexpr float least_power = 2e-10F;
/// 30 dB below full scale.
constexpr float loud_power = 1e-3F;

std::vector<Span> find_spans(std::span<const float> probabilities, const SpanRules& rules) {
  // As in Silero's own, speech ends at a lower probability than it starts at.
  const float lower = std::max(rules.threshold - 0.15F, rules.threshold / 2);
  std::vector<Span> found;
  for (Time at = 0; const float probability : probabilities) {
    const bool goes_on = !found.empty() && at - found.back().end <= to_time(rules.least_silence);
    if (!goes_on && probability >= rules.threshold) found.push_back({at, at + Activity::frame_samples});
    at += Activity::frame_samples;
    if (goes_on && probability >= lower) found.back().end = at;
  }
  std::vector<Span> padded;
  const Time padding = to_time(rules.padding);
  for (const Span& span : found) {
    if (span.length() < to_time(rules.least_speech)) continue;
    if (padded.empty() || padded.back().end < span.begin - padding) padded.push_back({span.begin - padding});
    padded.back().end = span.end + padding;
  }
  return padded;
}

}  // namespace

void Activity::add(std::span<const float, Silero::frame_samples> frame) {
  if (detector_ != nullptr) return scores_.push_back(detector_->probability(frame, state_));
  // From about 300 Hz to 3 kHz. The offset keeps the filters from dying away into subnormal numbers, which are slow.
  float power = 0;
  for (const float sample : frame) {
    bass_ += 0.11F * (sample + 1e-15F - bass_);
    band_ += 0.7F * (sample - bass_ - band_);
    power += band_ * band_;
  }
  scores_.push_back(power / frame_samples);
}

void Activity::drop_first(size_t frames) {
  scores_.erase(scores_.begin(), scores_.begin() + static_cast<ptrdiff_t>(frames));
}

/// Speech has quieter moments on both sides, which the start or the end of a noise has not.
std::vector<float> Activity::rises(bool takes_loud) const {
  constexpr size_t frames = reach / frame_samples;
  const std::span<const float> powers = scores_;
  const auto quietest = [](std::span<const float> side) { return side.empty() ? 0 : std::ranges::min(side); };
  std::vector<float> verdicts(powers.size());
  for (size_t index = 0; index < powers.size(); ++index) {
    const float before = quietest(powers.first(index).last(std::min(frames, index)));
    const float after = quietest(powers.subspan(index + 1, std::min(frames, powers.size() - index - 1)));
    const bool rises = powers[index] > std::max(least_rise * std::max(before, after), least_power);
    verdicts[index] = rises || (takes_loud && powers[index] > loud_power) ? 1 : 0;
  }
  return verdicts;
}

std::vector<Span> Activity::spans(bool takes_loud) const {
  return detector_ != nullptr ? find_spans(scores_, rules_) : find_spans(rises(takes_loud), level_rules);
}

}  // namespace puna::speech
