#include <random>

#include "base/strings.h"
#include "speech/cues.h"
#include "speech/text_formats.h"
#include "speech/words.h"
#include "support/support.h"

namespace puna::testing {
namespace {

using namespace speech;

/// Each word takes so many tenths of a second.
Segment spoken(std::string_view text, Time tenths = 3) {
  Segment segment{.time = {3661 * one_second, 3661 * one_second}};
  for (const std::string_view word : split(text, ' ')) {
    const Time begin = std::exchange(segment.time.end, segment.time.end + tenths * one_second / 10);
    segment.words.push_back({{Piece{.text = fmt::format(" {}", word), .time = {begin, segment.time.end}}}});
  }
  return segment;
}

TEST(Cues, KeepEveryWordWithinTheLimits) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string text = "x";
    for (size_t count = random() % 40; count > 0; --count) text += " é" + std::string(random() % 14, 'a');
    const Segment segment = spoken(text, static_cast<Time>(1 + random() % 9));
    const CueLimits limits{10 + random() % 40, 1 + random() % 3, Seconds(1 + random() % 7)};
    std::string joined;
    Time now = segment.time.begin;
    for (const Segment& cue : split_into_cues(segment, limits)) {
      joined += cue.text();
      EXPECT_EQ(std::exchange(now, cue.time.end), cue.time.begin);
      EXPECT_LE(cue.time.length(), to_time(limits.duration));
      const std::vector<std::string> lines = wrap_lines(cue.words, limits.line_characters);
      EXPECT_LE(lines.size(), limits.lines);
      for (const std::string& line : lines)
        EXPECT_TRUE(count_characters(line) <= limits.line_characters || line.find(' ') == std::string::npos) << line;
    }
    EXPECT_EQ(joined, segment.text());
  }
}

TEST(Cues, EndAtPunctuationAndHaveEvenLines) {
  const Segment segment =
      spoken("And so my fellow Americans, ask not what your country can do for you, ask what you can do.");
  const std::vector<Segment> cues = split_into_cues(segment, {});
  ASSERT_EQ(cues.size(), 2);
  EXPECT_EQ(cues[0].text(), " And so my fellow Americans,");
  EXPECT_EQ(wrap_lines(cues[1].words, 42),
            (std::vector<std::string>{"ask not what your country can do", "for you, ask what you can do."}));
}

TEST(TextFormats, AreWhisperCppsAndKeepTextAsText) {
  const auto write = [](TextFormat format) {
    TextWriter writer(format, {}, 4);
    return writer.start() + writer.add(spoken("\"a\" <b> & -->"));
  };
  EXPECT_EQ(write(TextFormat::txt), "\"a\" <b> & -->\n");
  EXPECT_EQ(write(TextFormat::srt), "5\n01:01:01,000 --> 01:01:02,200\n\"a\" <b> & -->\n\n");
  EXPECT_EQ(write(TextFormat::vtt), "WEBVTT\n\n01:01:01.000 --> 01:01:02.200\n\"a\" &lt;b&gt; &amp; --&gt;\n\n");
  EXPECT_EQ(write(TextFormat::lrc), "[by:whisper.cpp]\n[61:01.00] \"a\" <b> & -->\n");
  EXPECT_EQ(write(TextFormat::csv), "start,end,text\n3661000,3662200,\" \"\"a\"\" <b> & -->\"\n");
}

}  // namespace
}  // namespace puna::testing
