#include "cli/transcript_files.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/machine.h"
#include "base/terminal.h"
#include "models/spoken_languages.h"
#include "server/json.h"

namespace puna::cli {
namespace {

using server::Json;
using speech::to_milliseconds;

/// By TextFormat.
constexpr std::array endings = {".txt", ".srt", ".vtt", ".lrc", ".csv"};

Json describe_model(const SpeechShape& shape, size_t vocabulary_size) {
  const auto side = [&](size_t positions, size_t blocks) {
    return Json::object({{"ctx", positions}, {"state", shape.width}, {"head", shape.heads}, {"layer", blocks}});
  };
  return Json::object({{"type", shape.size_name()},
                       {"multilingual", shape.is_multilingual},
                       {"vocab", vocabulary_size},
                       {"audio", side(shape.source_rows, shape.encoder_blocks)},
                       {"text", side(shape.reply_tokens, shape.decoder_blocks)},
                       {"mels", shape.mel_bands},
                       {"ftype", shape.file_type}});
}

Json describe_time(speech::Span time) {
  return Json::object(
      {{"timestamps",
        Json::object({{"from", speech::format_time(time.begin, ',')}, {"to", speech::format_time(time.end, ',')}})},
       {"offsets", Json::object({{"from", to_milliseconds(time.begin)}, {"to", to_milliseconds(time.end)}})}});
}

Json describe_segment(const speech::Segment& segment, bool with_tokens, const speech::Settings& settings) {
  Json item = describe_time(segment.time).add("text", segment.text());
  Json tokens = Json::array();
  for (const speech::Word& word : segment.words) {
    for (const speech::Piece& piece : word.pieces) {
      tokens.push(describe_time(piece.time)
                      .add({{"text", piece.text},
                            {"id", piece.tokens.front()},
                            {"p", piece.probability},
                            {"t_dtw", to_milliseconds(piece.time.end) / 10}}));
    }
  }
  if (with_tokens) item.add("tokens", tokens);
  if (settings.diarizes) item.add("speaker", segment.speaker);
  if (settings.marks_turns) item.add("speaker_turn_next", segment.ends_turn);
  return item;
}

}  // namespace

bool TranscriptOptions::needs_timed_words() const {
  return writes_tokens || std::ranges::any_of(formats, speech::is_subtitles);
}

void TranscriptFiles::Destination::write(std::string_view text) { file ? file->write(text) : write_output(text); }

TranscriptFiles::TranscriptFiles(const std::string& stem, const TranscriptOptions& options,
                                 const speech::Settings& settings, const SpeechShape& shape, size_t vocabulary_size)
    : options_(options), settings_(settings) {
  const auto open = [&](const char* ending) -> Destination& {
    Destination& destination = destinations_.emplace_back();
    if (stem != "-") destination.file.emplace(stem + ending);
    return destination;
  };
  for (const speech::TextFormat format : options.formats) {
    Destination& destination = open(endings[static_cast<size_t>(format)]);
    destination.write(destination.writer.emplace(format, settings, options.cues_before).start());
  }
  if (!options.writes_json && !options.writes_tokens) return;
  const Json asked = Json::object({{"model", options.model_name},
                                   {"language", settings.language ? spoken_languages[*settings.language].code : "auto"},
                                   {"translate", settings.translates}});
  open(".json").write(fmt::format("{{\n\"systeminfo\": {},\n\"model\": {},\n\"params\": {},\n\"transcription\": [",
                                  Json("puna on " + processor_name()).text(),
                                  describe_model(shape, vocabulary_size).text(), asked.text()));
}

void TranscriptFiles::add(const speech::Segment& segment) {
  for (Destination& destination : destinations_) {
    destination.write(destination.writer ? destination.writer->add(segment)
                                         : (has_segments_ ? ",\n" : "\n") +
                                               describe_segment(segment, options_.writes_tokens, settings_).text());
  }
  has_segments_ = true;
}

void TranscriptFiles::finish(const speech::Summary& summary) {
  const Json result = Json::object({{"language", spoken_languages[summary.language].code}});
  for (Destination& destination : destinations_) {
    if (!destination.writer) destination.write(fmt::format("\n],\n\"result\": {}\n}}\n", result.text()));
    if (destination.file) destination.file->commit();
  }
}

}  // namespace puna::cli
