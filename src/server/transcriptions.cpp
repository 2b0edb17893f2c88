#include "base/strings.h"
#include "server/form.h"
#include "server/routes.h"
#include "server/transcript_json.h"
#include "speech/text_formats.h"
#include "speech/transcribe.h"

namespace puna::server {
namespace {

enum class Format : uint8_t { json, verbose_json, text, srt, vtt };

struct Wish {
  speech::Settings settings;
  bool is_native = false;
  std::shared_ptr<InputFile> file;
  Format format = Format::json;
  bool streams = false;
  std::optional<bool> times_words;
};

void read_field(Wish& wish, std::string_view name, const FormPart& part) {
  const std::string_view value = trim(part.content);
  if (name == "file") {
    const std::string label = part.file_name.empty() ? "the file" : quote(part.file_name);
    wish.file = std::make_shared<InputFile>(InputFile::temporary(label, part.content));
  } else if (value.empty()) {
    return;
  } else if (name == "response_format") {
    wish.format = static_cast<Format>(parse_choice(value, {"json", "verbose_json", "text", "srt", "vtt"}));
  } else if (name == "stream") {
    wish.streams = parse_boolean(value);
  } else if (name == "timestamp_granularities") {
    if (parse_choice(value, {"segment", "word"}) == 1) wish.times_words = true;
  } else if (name == "token_timestamps") {
    wish.times_words = parse_boolean(value);
  } else if (name == "include") {
    fail_usage("log-probabilities come with the response_format verbose_json instead");
  } else if (name.starts_with("known_speaker_")) {
    fail_usage("speakers are told apart only by the channels of a stereo file, with diarize");
  }
  for (const speech::Setting& setting : speech::setting_table()) {
    if (setting.field() == (name == "suppress_non_speech" ? "suppress_nst" : name)) setting.bind(wish.settings)(value);
  }
}

Wish read_wish(const Call& call, bool is_native) {
  Wish wish{call.service.options().speech, is_native};
  for (const FormPart& part : read_form(call.request)) {
    const std::string_view name = part.name.substr(0, part.name.find('['));
    try {
      read_field(wish, name, part);
    } catch (const UsageError& error) {
      throw ApiError(400, fmt::format("{}: {}", name, error.what()), std::string(name));
    } catch (const Error&) {
      throw ApiError::from(std::current_exception(), 500);
    }
  }
  if (!wish.file) throw ApiError(400, "the form has no field named file", "file");
  if (wish.streams && wish.format != Format::json && wish.format != Format::text)
    throw ApiError(400, "only the response_format json or text can be streamed", "stream");
  wish.settings.times_words =
      wish.format >= Format::srt || (wish.format == Format::verbose_json && wish.times_words.value_or(is_native));
  return wish;
}

Response whole_answer(const Wish& wish, std::span<const speech::Segment> segments, const speech::Summary& summary) {
  if (wish.format == Format::verbose_json)
    return {.body = verbose_transcript(segments, summary, wish.settings, wish.is_native).text()};
  const std::string text = transcript_text(segments, wish.is_native);
  if (wish.format == Format::json) return {.body = Json::object({{"text", text}}).text()};
  if (wish.format == Format::text)
    return {.body = wish.is_native ? text : text + '\n', .content_type = "text/plain; charset=utf-8"};
  const bool is_vtt = wish.format == Format::vtt;
  speech::TextWriter writer(is_vtt ? speech::TextFormat::vtt : speech::TextFormat::srt, wish.settings);
  Response answer{.body = writer.start(),
                  .content_type = is_vtt ? "text/vtt; charset=utf-8" : "application/x-subrip; charset=utf-8"};
  for (const speech::Segment& segment : segments) answer.body += writer.add(segment);
  return answer;
}

void work(const speech::Transcriber& transcriber, const Wish& wish, Exchange& exchange, Dialect dialect) {
  std::optional<AudioReader> audio;
  std::vector<speech::Segment> all;
  const auto deliver = [&](const std::vector<speech::Segment>& segments, speech::Time /*done*/) {
    for (const speech::Segment& segment : segments) {
      const std::string text = all.empty() ? transcript_text({&segment, 1}, false) : segment.text();
      if (wish.streams) exchange.write(event(Json::object({{"type", "transcript.text.delta"}, {"delta", text}})));
      all.push_back(segment);
    }
  };
  try {
    audio.emplace(std::move(*wish.file), wish.settings.diarizes);
    if (wish.streams) exchange.open_stream(Stream::events);
    const speech::Summary summary = transcriber.run(*audio, wish.settings, deliver);
    if (!wish.streams) return exchange.send(whole_answer(wish, all, summary));
    exchange.write(event(Json::object({{"type", "transcript.text.done"}, {"text", transcript_text(all, false)}})));
  } catch (const std::exception&) {
    if (transcriber.engine.control->is_cancelled) return;
    // Once the file has opened, a failure is the server's.
    const ApiError error = ApiError::from(std::current_exception(), audio ? 500 : 400);
    if (!audio || !wish.streams) return exchange.send(error.response(dialect));
    exchange.write(error.last_event(dialect));
  }
  exchange.close_stream();
}

void answer(const Call& call, Wish wish) {
  call.service.transcriber().check(wish.settings);
  call.service.transcribe(
      *call.exchange,
      [wish = std::move(wish), exchange = call.exchange, dialect = call.dialect, ticket = call.service.take_ticket()](
          const speech::Transcriber& transcriber) { work(transcriber, wish, *exchange, dialect); });
}

}  // namespace

void transcriptions(const Call& call) { answer(call, read_wish(call, false)); }

void translations(const Call& call) {
  Wish wish = read_wish(call, false);
  wish.settings.translates = true;
  answer(call, std::move(wish));
}

void native_transcription(const Call& call) { answer(call, read_wish(call, true)); }

void load_speech_model(const Visit& /*visit*/, const Field& /*body*/) {
  throw ApiError(
      501, "the server opens no file that a client names; start it without a model, and name one in each request");
}

}  // namespace puna::server
