// find_speech VAD_MODEL AUDIO: prints Silero's probability for each frame.

#include <fmt/format.h>

#include "media/audio_reader.h"
#include "speech/silero.h"

int main(int count, char** arguments) {
  using puna::speech::Silero;
  if (count != 3) return 2;
  const Silero detector(arguments[1]);
  puna::AudioReader audio(puna::InputFile::open(arguments[2]));
  std::vector<float> samples;
  while (audio.read(samples)) {
  }
  Silero::State state;
  for (std::span<const float> rest = samples; rest.size() >= Silero::frame_samples;
       rest = rest.subspan(Silero::frame_samples))
    fmt::print("{}\n", detector.probability(rest.first<Silero::frame_samples>(), state));
}
