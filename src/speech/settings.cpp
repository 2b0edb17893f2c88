#include "speech/settings.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/strings.h"
#include "models/spoken_languages.h"
#include "text/unicode.h"

namespace puna::speech {
namespace {

constexpr int most_beams = 16;
constexpr size_t most_prompt_bytes = size_t{1} << 20;
constexpr double year = 365 * 86400;

std::optional<size_t> parse_language(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word.empty() || word == "auto") return std::nullopt;
  // Clients often send a locale, such as en-US.
  const std::string code = word.substr(0, word.find_first_of("-_"));
  const auto* found = std::ranges::find_if(
      spoken_languages, [&](const SpokenLanguage& language) { return language.code == code || language.name == word; });
  if (found == spoken_languages.end())
    fail_usage("expected auto or a language that Whisper knows, such as en or german, found {}", quote(text));
  return found - spoken_languages.begin();
}

Setter store_milliseconds(Seconds& target) {
  return [&target](std::string_view text) { target = Seconds(parse_number(text, 0, 1000 * year) / 1000); };
}

Setter store_seconds(Seconds& target, double least) {
  return [&target, least](std::string_view text) { target = Seconds(std::min(parse_number(text, least), year)); };
}

/// whisper.cpp writes "no search" as -1, 0 or 1.
Setter store_width(size_t& target) {
  return [&target](std::string_view text) { target = std::max(parse_value<int>(text, -1, most_beams), 1); };
}

Setter store_opposite(bool& target) {
  return [&target](std::string_view text) { target = !parse_boolean(text); };
}

Setter bind_language(Settings& settings) {
  return [&settings](std::string_view text) { settings.language = parse_language(text); };
}

Setter bind_prompt(Settings& settings) {
  return [&settings](std::string_view text) {
    if (text.size() > most_prompt_bytes || !is_valid_utf8(text))
      fail_usage("expected at most {} of UTF-8 text", format_bytes(most_prompt_bytes));
    settings.prompt = trim(text);
  };
}

Setter bind_context(Settings& settings) {
  return [&settings](std::string_view text) { settings.most_context = static_cast<size_t>(parse_integer(text, -1)); };
}

Setter bind_suppressed(Settings& settings) {
  return [&settings](std::string_view text) {
    try {
      settings.suppressed.emplace(fmt::format(R"(\A(?:{})\z)", text));
    } catch (const Error&) {
      fail_usage("expected a regular expression, found {}", quote(text));
    }
  };
}

constexpr std::string_view words = "Language and range";
constexpr std::string_view search = "Decoding";
constexpr std::string_view cuts = "Segments and subtitles";
constexpr std::string_view vad = "Finding speech with Silero";

constexpr auto table = std::to_array<Setting>({
    {words, "-l --language LANGUAGE", "a code or a name (auto)", bind_language},
    {words, "-dl --detect-language", "only say which it is",
     [](Settings& to) { return store(to.only_detects_language); }},
    {words, "-tr --translate", "write English", [](Settings& to) { return store(to.translates); }},
    {words, "--prompt TEXT", "text to go on from, such as names in their spelling", bind_prompt},
    {words, "--carry-initial-prompt", "give that to every window",
     [](Settings& to) { return store(to.carries_prompt); }},
    {words, "-mc --max-context N", "earlier tokens that a window is given (-1, all that fit)", bind_context},
    {words, "-ot --offset-t MS", "start here", [](Settings& to) { return store_milliseconds(to.offset); }},
    {words, "-d --duration MS", "stop after so long (0, at the end)",
     [](Settings& to) { return store_milliseconds(to.duration); }},
    {search, "-bs --beam-size N", "beams of the search (5; a server's is 1)",
     [](Settings& to) { return store_width(to.beams); }},
    {search, "-bo --best-of N", "samples at a temperature above 0 (5; a server's is 2)",
     [](Settings& to) { return store_width(to.samples); }},
    {search, "-tp --temperature N", "of the first try (0)", [](Settings& to) { return store(to.temperature, 0, 2); }},
    {search, "-tpi --temperature-inc N", "added for each further try, up to 1 (0.2)",
     [](Settings& to) { return store(to.temperature_step, 0, 2); }},
    {search, "-nf --no-fallback", "try only once", [](Settings& to) { return store_opposite(to.falls_back); }},
    {search, "-et --entropy-thold N", "try again below this entropy of the last 32 tokens (2.4)",
     [](Settings& to) { return store(to.least_entropy); }},
    {search, "-lpt --logprob-thold N", "or below this mean log-probability (-1)",
     [](Settings& to) { return store(to.least_log_probability); }},
    {search, "-nth --no-speech-thold N", "drop doubtful text above this probability of silence (0.6)",
     [](Settings& to) { return store(to.silence_threshold); }},
    {search, "-sns --suppress-nst !--no-suppress-nst", "write no notes such as [MUSIC] (on)",
     [](Settings& to) { return store(to.suppresses_symbols); }},
    {search, "--suppress-regex PATTERN", "write no token that matches", bind_suppressed},
    {search, "-ac --audio-ctx N", "rows of 20 ms in a window; fewer are quicker and worse (0, all)",
     [](Settings& to) { return store(to.source_rows, 0, 1 << 20); }},
    {cuts, "-nt --no-timestamps", "give the text alone",
     [](Settings& to) { return store_opposite(to.has_timestamps); }},
    {cuts, "-ml --max-len N", "characters in a segment, which is cut between words (0, no limit)",
     [](Settings& to) { return store(to.segment_characters); }},
    {cuts, "--max-line-width N", "characters in a line of a subtitle (42)",
     [](Settings& to) { return store(to.cues.line_characters, 1, 10000); }},
    {cuts, "--max-line-count N", "its lines (2)", [](Settings& to) { return store(to.cues.lines, 1, 100); }},
    {cuts, "--max-cue-duration SECONDS", "its time (7)",
     [](Settings& to) { return store_seconds(to.cues.duration, 0.1); }},
    {cuts, "-di --diarize", "name the louder channel of a stereo file as the speaker",
     [](Settings& to) { return store(to.diarizes); }},
    {cuts, "-tdrz --tinydiarize", "mark changes of speaker, with a tdrz model",
     [](Settings& to) { return store(to.marks_turns); }},
    {vad, "--vad", "transcribe only what --vad-model takes for speech",
     [](Settings& to) { return store(to.uses_vad); }},
    {vad, "-vt --vad-threshold N", "the least probability of speech (0.5)",
     [](Settings& to) { return store(to.vad.threshold, 0, 1); }},
    {vad, "-vspd --vad-min-speech-duration-ms N", "shorter speech is dropped (250)",
     [](Settings& to) { return store_milliseconds(to.vad.least_speech); }},
    {vad, "-vsd --vad-min-silence-duration-ms N", "a shorter silence is part of the speech (100)",
     [](Settings& to) { return store_milliseconds(to.vad.least_silence); }},
    {vad, "-vmsd --vad-max-speech-duration-s N", "the most to transcribe at once (30)",
     [](Settings& to) { return store_seconds(to.longest_speech, 0); }},
    {vad, "-vp --vad-speech-pad-ms N", "kept on each side of speech (30)",
     [](Settings& to) { return store_milliseconds(to.vad.padding); }},
});

}  // namespace

std::string Setting::field() const {
  std::string name(split(long_signature().substr(2), ' ').front());
  std::ranges::replace(name, '-', '_');
  return name;
}

std::span<const Setting> setting_table() { return table; }

}  // namespace puna::speech
