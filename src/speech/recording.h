#pragma once

#include "speech/activity.h"

namespace puna::speech {

/// A stretch of a recording that the model hears at once.
struct Window {
  Span time;
  std::vector<Span> speech;  // if there is none, there are no samples either
  std::vector<float> samples;
  bool cuts_speech = false;  // at its end, or may
  bool is_steady = false;    // its speech is only a loud sound that never rises

  /// Within any speech that the span touches, from the first to the last; nothing if it touches none.
  std::optional<Span> narrowed(Span span) const;
};

/// A file's sound, of which only the part around the present window is in memory.
class Recording {
 public:
  /// The reader and any detector outlive it.
  Recording(AudioReader& reader, const Silero* detector, const Settings& settings);

  /// Speech from this moment on, up to a long pause, or else the silence before the next. Moments never go back.
  /// Nothing at the end of the recording.
  std::optional<Window> window_at(Time start, Time most_length);
  /// For a span of the last window: "0" or "1" for the louder channel, or "?".
  std::string speaker(Span span) const;
  /// Of all that has been read.
  Time length() const { return std::min(end(), limit_); }

 private:
  Time end() const { return first_ + static_cast<Time>(samples_.size()); }
  void move_to(Span needed);
  void read_more();
  std::vector<Span> speech_within(Span range, bool takes_loud) const;
  std::vector<float> samples_of(const Window& window) const;

  AudioReader& reader_;
  Activity activity_;
  bool mutes_pauses_;
  Time limit_;
  bool has_ended_ = false;
  Time first_ = 0;
  std::vector<float> samples_;
  std::vector<float> stereo_;  // of the same moments, if the reader keeps it
  size_t judged_ = 0;          // samples
};

}  // namespace puna::speech
