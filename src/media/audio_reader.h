#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/child_process.h"
#include "base/units.h"
#include "media/sound_file.h"

struct soxr;

namespace puna {

/// Samples a second, as speech models take them.
inline constexpr size_t speech_rate = 16000;

/// Audio of any format, rate and channel count, piece by piece at `speech_rate`. What libsndfile cannot read goes
/// through ffmpeg, where that is installed. Each failure names the file.
class AudioReader {
 public:
  /// The channels are mixed into one, unless there are two and `keeps_stereo` is set.
  explicit AudioReader(InputFile file, bool keeps_stereo = false);

  const std::string& name() const { return sound_->file().name(); }
  size_t channels() const { return channels_; }
  /// Nothing if the file does not say.
  std::optional<Seconds> duration() const;
  /// Appends some frames, with their channels side by side. False once there are no more.
  bool read(std::vector<float>& samples);

 private:
  void convert();
  void read_piece();

  std::optional<ChildProcess> converter_;
  std::unique_ptr<SoundFile> sound_;
  size_t channels_ = 1;
  std::unique_ptr<soxr, void (*)(soxr*)> resampler_;
  std::vector<float> piece_;  // the next, as the file has it
  size_t piece_frames_ = 0;
  uint64_t frames_read_ = 0;
};

}  // namespace puna
