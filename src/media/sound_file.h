#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/input_file.h"

struct sf_private_tag;

namespace puna {

/// The frames of a file in any format that libsndfile reads. A WAV pipe is read as it arrives. Any other pipe is first
/// copied to a temporary file, since its decoder seeks.
class SoundFile {
 public:
  explicit SoundFile(InputFile file);
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  /// False when libsndfile cannot read it. `problem` then says why, and only that and `file` and `start` are of use.
  bool is_open() const { return handle_ != nullptr; }
  /// Also why the frames ended early, if they did.
  const std::string& problem() const { return problem_; }
  const InputFile& file() const { return file_; }
  std::string_view start() const { return start_; }

  size_t rate() const { return rate_; }
  size_t channels() const { return channels_; }
  std::optional<uint64_t> frames() const { return frames_; }
  /// As many whole frames as fit, with their channels side by side. Returns how many, which is 0 at the end.
  size_t read(std::span<float> samples);

 private:
  std::optional<uint64_t> find_endless_data();
  void open(int raw_format);
  bool open_rest();
  size_t read_bytes(std::span<char> into);

  InputFile file_;
  std::string start_;  // headers are read from here, so that a pipe need not go back
  std::optional<uint64_t> size_;
  uint64_t origin_ = 0;  // of what the library sees
  uint64_t position_ = 0;
  uint64_t pipe_position_ = 0;
  std::exception_ptr failure_;  // which cannot pass through the library
  std::string problem_;
  size_t rate_ = 0;
  size_t channels_ = 0;
  int format_ = 0;
  std::optional<uint64_t> frames_;
  std::unique_ptr<sf_private_tag, int (*)(sf_private_tag*)> handle_;
};

}  // namespace puna
