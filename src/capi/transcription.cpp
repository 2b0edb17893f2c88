#include "capi/options.h"
#include "capi/stream.h"
#include "models/spoken_languages.h"
#include "speech/transcribe.h"

using namespace puna;
using namespace puna::capi;

namespace {

Event timed_event(int32_t kind, speech::Span time, std::string text) {
  return {.fields = {.kind = kind, .start = speech::to_seconds(time.begin), .end = speech::to_seconds(time.end)},
          .text = std::move(text)};
}

void send_segment(Channel& channel, const speech::Segment& segment, bool with_words) {
  for (const speech::Word& word : std::span(segment.words).first(with_words ? segment.words.size() : 0)) {
    Event event = timed_event(PUNA_EVENT_WORD, word.time(), word.text());
    event.fields.log_probability = std::log(word.probability());
    channel.send(std::move(event));
  }
  Event event = timed_event(PUNA_EVENT_SEGMENT, segment.time, segment.text());
  event.name = segment.speaker;
  channel.send(std::move(event));
}

void transcribe(const puna_stream& stream, const speech::Transcriber& transcriber, AudioReader& audio,
                const speech::Settings& settings) {
  Channel& channel = *stream.channel;
  const auto deliver = [&](const std::vector<speech::Segment>& segments, speech::Time /*done*/) {
    for (const speech::Segment& segment : segments) send_segment(channel, segment, settings.times_words);
  };
  try {
    Event end;
    stream.model->in_turn(*channel.control(), [&] {
      const speech::Summary summary = transcriber.run(audio, settings, deliver);
      end.name = spoken_languages[summary.language].code;
      end.fields.end = speech::to_seconds(summary.duration);
    });
    channel.close(nullptr, std::move(end));
  } catch (const std::exception&) {
    channel.close(std::current_exception());
  }
}

speech::Settings read_settings(const puna_options* given) {
  speech::Settings settings;
  Options options("transcribing");
  for (const speech::Setting& setting : speech::setting_table())
    options.add(setting.signature, setting.help, setting.bind(settings));
  options.add("--word-timestamps", "", store(settings.times_words));
  options.read(given, {"--max-line-width", "--max-line-count", "--max-cue-duration", "--tinydiarize"});
  return settings;
}

void start_transcription(puna_stream& stream, InputFile file, const puna_options* given) {
  const std::optional<speech::Model>& model = stream.model->loaded().speech();
  if (!model) fail_usage("the model is no speech model; try openai/whisper-base");
  speech::Settings settings = read_settings(given);
  const auto submit = [&stream](std::vector<Job> jobs) { stream.submit(std::move(jobs)); };
  const speech::Transcriber transcriber{*model, {submit, stream.channel->control()}, stream.model->detector()};
  transcriber.check(settings);
  auto audio = std::make_unique<AudioReader>(std::move(file), settings.diarizes);
  stream.worker = std::jthread([&stream, transcriber, audio = std::move(audio), settings = std::move(settings)] {
    transcribe(stream, transcriber, *audio, settings);
  });
}

/// In Sun's AU format, which has either byte order and needs no size.
std::string as_audio_file(std::span<const float> samples, uint32_t rate) {
  constexpr uint32_t magic = 0x2e736e64;
  constexpr uint32_t floats = 6;
  const std::array<uint32_t, 6> header = {magic, 6 * sizeof(uint32_t), UINT32_MAX, floats, rate, 1};
  return std::string(file_bytes(header.data(), sizeof(header)))
      .append(file_bytes(samples.data(), samples.size_bytes()));
}

}  // namespace

puna_error* puna_transcribe_file(puna_model* model, const char* path, const puna_options* options,
                                 puna_stream** stream) {
  return open_stream(model, stream, [&](puna_stream& own) {
    // Standard input is the program's own.
    const std::string_view name = terminated(path, "path");
    start_transcription(own, InputFile::open(name == "-" ? "./-" : name), options);
  });
}

puna_error* puna_transcribe_bytes(puna_model* model, const void* bytes, size_t size, const puna_options* options,
                                  puna_stream** stream) {
  return open_stream(model, stream, [&](puna_stream& own) {
    start_transcription(own, InputFile::temporary("the audio", file_bytes(bytes, size)), options);
  });
}

puna_error* puna_transcribe_samples(puna_model* model, const float* samples, size_t count, uint32_t rate,
                                    const puna_options* options, puna_stream** stream) {
  return open_stream(model, stream, [&](puna_stream& own) {
    if (rate == 0 || rate > INT32_MAX) fail_usage("rate cannot be {}", rate);
    const std::string file = as_audio_file(items(samples, count, "samples"), rate);
    start_transcription(own, InputFile::temporary("the audio", file), options);
  });
}
