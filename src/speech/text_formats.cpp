#include "speech/text_formats.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "speech/cues.h"

namespace puna::speech {
namespace {

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

}  // namespace

std::string format_time(Time time, char decimal_mark) {
  const int64_t seconds = time / one_second;
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, decimal_mark,
                     to_milliseconds(time) % 1000);
}

std::string speaker_label(const Segment& segment) {
  return segment.speaker.empty() ? "" : fmt::format("(speaker {})", segment.speaker);
}

std::string TextWriter::start() const {
  if (format_ == TextFormat::csv) return has_speakers_ ? "start,end,speaker,text\n" : "start,end,text\n";
  return format_ == TextFormat::vtt ? "WEBVTT\n\n" : format_ == TextFormat::lrc ? "[by:whisper.cpp]\n" : "";
}

std::string TextWriter::add_cue(const Segment& cue) {
  const std::string text = fmt::format("{}", fmt::join(wrap_lines(cue.words, limits_.line_characters), "\n"));
  if (format_ == TextFormat::srt) {
    return fmt::format("{}\n{} --> {}\n{}{}{}\n\n", ++cues_, format_time(cue.time.begin, ','),
                       format_time(cue.time.end, ','), speaker_label(cue), cue.speaker.empty() ? "" : " ", text);
  }
  return fmt::format("{} --> {}\n{}{}\n\n", format_time(cue.time.begin), format_time(cue.time.end),
                     cue.speaker.empty() ? "" : fmt::format("<v Speaker{}>", cue.speaker),
                     replaced(replaced(replaced(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;"));
}

std::string TextWriter::add(const Segment& segment) {
  const int64_t begin = to_milliseconds(segment.time.begin);
  const std::string text = speaker_label(segment) + segment.text();
  if (format_ == TextFormat::txt) return fmt::format("{}\n", trim(text));
  if (format_ == TextFormat::lrc)
    return fmt::format("[{:02}:{:02}.{:02}]{}\n", begin / 60000, begin / 1000 % 60, begin / 10 % 100, text);
  if (format_ == TextFormat::csv) {
    return fmt::format("{},{},{}\"{}\"\n", begin, to_milliseconds(segment.time.end),
                       has_speakers_ ? segment.speaker + "," : "", replaced(segment.text(), "\"", "\"\""));
  }
  std::string cues;
  for (const Segment& cue : split_into_cues(segment, limits_)) cues += add_cue(cue);
  return cues;
}

}  // namespace puna::speech
