#pragma once

#include <span>
#include <vector>

#include "speech/settings.h"
#include "speech/silero.h"
#include "speech/transcript.h"

namespace puna::speech {

/// Where a recording may have speech. Without Silero, that is wherever the level rises above its surroundings, however
/// quiet both are, so silence, hum and hiss are left out.
class Activity {
 public:
  static constexpr Time frame_samples = Silero::frame_samples;
  /// A moment is judged by so much to each side.
  static constexpr Time reach = 64 * frame_samples;

  /// The detector may be null. It outlives this.
  Activity(const Silero* detector, const SpanRules& rules) : detector_(detector), rules_(rules) {}

  /// The next frame.
  void add(std::span<const float, Silero::frame_samples> frame);
  void drop_first(size_t frames);

  /// From the start of the first frame that is left. A loud sound that is steady could hide speech, and counts if
  /// `takes_loud` is set.
  std::vector<Span> spans(bool takes_loud) const;

 private:
  std::vector<float> rises(bool takes_loud) const;

  const Silero* detector_;
  SpanRules rules_;
  Silero::State state_;
  float bass_ = 0;  // these two are filters' outputs
  float band_ = 0;
  std::vector<float> scores_;  // by frame: a probability, or the power in the band of speech
};

}  // namespace puna::speech
