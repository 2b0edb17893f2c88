#include "media/audio_reader.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/strings.h"

namespace puna {
namespace {

constexpr size_t most_piece_frames = 8192;
constexpr size_t least_rate = 1000;
constexpr size_t most_rate = 768000;
/// Some files of floats hold the values of 32-bit integers.
constexpr float loudest_sample = 0x1p31F;

/// Only formats that hold their own sound. A playlist could name any other file or address.
constexpr auto containers =
    "aac,ac3,aiff,amr,ape,asf,avi,caf,dts,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,ogg,rm,tta,w64,wav,wv";

std::string first_line(std::string_view text) { return std::string(trim(text.substr(0, text.find('\n')))); }

}  // namespace

AudioReader::AudioReader(InputFile file, bool keeps_stereo)
    : sound_(std::make_unique<SoundFile>(std::move(file))), resampler_(nullptr, soxr_delete) {
  if (sound_->start().empty()) fail("{} is empty", name());
  if (!sound_->is_open()) convert();
  const size_t rate = sound_->rate();
  if (rate < least_rate || rate > most_rate)
    fail("{} should have {} to {} samples a second, but has {}", name(), least_rate, most_rate, rate);
  if (keeps_stereo && sound_->channels() == 2) channels_ = 2;
  if (rate != speech_rate) {
    soxr_error_t problem = nullptr;
    resampler_.reset(soxr_create(static_cast<double>(rate), speech_rate, static_cast<unsigned>(channels_), &problem,
                                 nullptr, nullptr, nullptr));
    if (problem != nullptr) fail("cannot resample {}: {}", name(), problem);
  }
  read_piece();
  if (piece_frames_ == 0) fail("{} holds no samples", name());
}

void AudioReader::convert() {
  const std::string start = quote(sound_->start().substr(0, 16));
  try {
    converter_.emplace(
        std::vector<std::string>{"ffmpeg", "-nostdin", "-v", "error", "-protocol_whitelist", "file",
                                 "-format_whitelist", containers, "-i", "/dev/stdin", "-map", "0:a:0", "-af",
                                 "aresample=async=1:first_pts=0", "-c:a", "pcm_f32le", "-f", "wav", "-"},
        sound_->file());
  } catch (const ProgramMissing&) {
    fail("{} starts with {} and is no WAV, MP3, FLAC, Ogg or Opus audio ({}); WebM, M4A and video need ffmpeg", name(),
         start, sound_->problem());
  }
  sound_ = std::make_unique<SoundFile>(converter_->take_output());
  if (sound_->is_open()) return;
  const std::string messages = converter_->wait().value_or("");
  if (messages.find("matches no streams") != std::string::npos) fail("{} has no sound track", name());
  log::debug("ffmpeg: {}", first_line(messages));
  fail("{} is not audio, or is damaged: it starts with {}", name(), start);
}

std::optional<Seconds> AudioReader::duration() const {
  const std::optional<uint64_t> frames = sound_->frames();
  if (!frames) return std::nullopt;
  return Seconds(static_cast<double>(*frames) / static_cast<double>(sound_->rate()));
}

void AudioReader::read_piece() {
  piece_.resize(most_piece_frames * sound_->channels());
  frames_read_ += piece_frames_ = sound_->read(piece_);
  if (piece_frames_ > 0) return;
  const std::string problem = converter_ ? first_line(converter_->wait().value_or("")) : sound_->problem();
  if (problem.empty()) return;
  log::warning("{} is damaged after {:.1f} s, so it ends there: {}", name(),
               static_cast<double>(frames_read_) / static_cast<double>(sound_->rate()), quote(problem));
}

bool AudioReader::read(std::vector<float>& samples) {
  const size_t mixed = sound_->channels() / channels_;
  const size_t frames = piece_frames_;
  for (size_t index = 0; index < frames * channels_; ++index) {
    float sum = 0;
    for (const float sample : std::span(piece_).subspan(index * mixed, mixed))
      sum += std::abs(sample) <= loudest_sample ? sample : 0;
    piece_[index] = sum / static_cast<float>(mixed);
  }
  const size_t before = samples.size();
  if (resampler_) {
    const size_t room =
        frames * speech_rate / sound_->rate() + static_cast<size_t>(std::max(soxr_delay(resampler_.get()), 0.0)) + 16;
    samples.resize(before + room * channels_);
    size_t made = 0;
    // Without input, it gives up what it has held back.
    soxr_process(resampler_.get(), frames == 0 ? nullptr : piece_.data(), frames, nullptr, &samples[before], room,
                 &made);
    samples.resize(before + made * channels_);
  } else {
    samples.insert(samples.end(), piece_.data(), piece_.data() + frames * channels_);
  }
  if (frames > 0) read_piece();
  return frames > 0;
}

}  // namespace puna
