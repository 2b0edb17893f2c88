#pragma once

#include "speech/settings.h"
#include "speech/transcript.h"

namespace puna::speech {

enum class TextFormat : uint8_t { txt, srt, vtt, lrc, csv };

constexpr bool is_subtitles(TextFormat format) { return format == TextFormat::srt || format == TextFormat::vtt; }

/// "00:01:02.340"
std::string format_time(Time time, char decimal_mark = '.');
/// "(speaker 0)", or nothing.
std::string speaker_label(const Segment& segment);

/// A transcript in one of whisper.cpp's formats, piece by piece. Subtitles need timed words.
class TextWriter {
 public:
  TextWriter(TextFormat format, const Settings& settings, size_t cues_before = 0)
      : format_(format), limits_(settings.cues), has_speakers_(settings.diarizes), cues_(cues_before) {}

  std::string start() const;
  std::string add(const Segment& segment);

 private:
  std::string add_cue(const Segment& cue);

  TextFormat format_;
  CueLimits limits_;
  bool has_speakers_;
  size_t cues_;
};

}  // namespace puna::speech
