#include "server/transcript_json.h"

#include <zlib.h>

#include <algorithm>

#include "base/strings.h"
#include "models/spoken_languages.h"
#include "speech/text_formats.h"

namespace puna::server {
namespace {

using speech::to_seconds;

/// Clients take a high one for a sign of repetition.
double compression_ratio(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::vector<Bytef> packed(size);
  compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
  return static_cast<double>(text.size()) / static_cast<double>(size);
}

Json describe_word(const speech::Word& word, std::string_view text) {
  return Json::object({{"word", text},
                       {"start", to_seconds(word.time().begin)},
                       {"end", to_seconds(word.time().end)},
                       {"probability", word.probability()}});
}

Json describe_segment(const speech::Segment& segment, size_t number, const speech::Settings& settings) {
  Json tokens = Json::array();
  Json words = Json::array();
  for (const speech::Word& word : segment.words) {
    words.push(describe_word(word, word.text()).add("t_dtw", speech::to_milliseconds(word.time().end) / 10));
    for (const speech::Piece& piece : word.pieces) {
      for (const Token token : piece.tokens) tokens.push(token);
    }
  }
  Json item = Json::object({{"id", number},
                            {"seek", speech::to_milliseconds(segment.window_start) / 10},
                            {"start", to_seconds(segment.time.begin)},
                            {"end", to_seconds(segment.time.end)},
                            {"text", segment.text()},
                            {"tokens", tokens},
                            {"temperature", segment.temperature},
                            {"avg_logprob", segment.mean_log_probability},
                            {"compression_ratio", compression_ratio(segment.text())},
                            {"no_speech_prob", segment.silence_probability}});
  if (settings.times_words) item.add("words", words);
  if (settings.diarizes) item.add("speaker", segment.speaker);
  if (settings.marks_turns) item.add("speaker_turn_next", segment.ends_turn);
  return item;
}

void add_languages(Json& answer, std::span<const float> probabilities) {
  if (probabilities.empty()) return;
  Json likely = Json::object();
  for (size_t index = 0; index < probabilities.size(); ++index) {
    if (probabilities[index] > 0.001F) likely.add(spoken_languages[index].code, probabilities[index]);
  }
  const auto best = std::ranges::max_element(probabilities);
  answer.add({{"detected_language", spoken_languages[best - probabilities.begin()].name},
              {"detected_language_probability", *best},
              {"language_probabilities", likely}});
}

}  // namespace

std::string transcript_text(std::span<const speech::Segment> segments, bool is_native) {
  std::string text;
  for (const speech::Segment& segment : segments)
    text += is_native ? speech::speaker_label(segment) + segment.text() + '\n' : segment.text();
  return is_native ? text : std::string(trim(text));
}

Json verbose_transcript(std::span<const speech::Segment> segments, const speech::Summary& summary,
                        const speech::Settings& settings, bool is_native) {
  Json items = Json::array();
  Json words = Json::array();
  for (size_t number = 0; const speech::Segment& segment : segments) {
    items.push(describe_segment(segment, number++, settings));
    for (const speech::Word& word : segment.words) words.push(describe_word(word, trim(word.text())));
  }
  const bool names_target = settings.translates && !is_native;
  Json answer = Json::object({{"task", settings.translates ? "translate" : "transcribe"},
                              {"language", spoken_languages[names_target ? 0 : summary.language].name},
                              {"duration", to_seconds(summary.duration)},
                              {"text", transcript_text(segments, is_native)},
                              {"segments", items}});
  if (settings.times_words && !is_native) answer.add("words", words);
  add_languages(answer, summary.language_probabilities);
  return answer;
}

}  // namespace puna::server
