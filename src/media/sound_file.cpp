#include "media/sound_file.h"

#include <sndfile.h>

#include <algorithm>
#include <cstring>
#include <mutex>

namespace puna {
namespace {

constexpr size_t start_bytes = size_t{256} << 10;
/// What the library is told of a pipe's size.
constexpr uint64_t endless = uint64_t{1} << 50;

bool is_wave(std::string_view start) {
  return start.size() >= 12 && start.starts_with("RIFF") && start.substr(8, 4) == "WAVE";
}

bool has_plain_samples(int format) {
  const int coding = format & SF_FORMAT_SUBMASK;
  return coding <= SF_FORMAT_DOUBLE || coding == SF_FORMAT_ULAW || coding == SF_FORMAT_ALAW;
}

}  // namespace

SoundFile::SoundFile(InputFile file)
    : file_(std::move(file)), start_(start_bytes, '\0'), size_(file_.size()), handle_(nullptr, sf_close) {
  start_.resize(file_.read(start_, size_ ? std::optional<uint64_t>(0) : std::nullopt));
  pipe_position_ = start_.size();
  const std::optional<uint64_t> data = find_endless_data();
  if (size_ || is_wave(start_)) open(0);
  if (!size_ && !(is_open() && has_plain_samples(format_))) {
    file_ = InputFile::temporary(file_.name(), start_, &file_);
    size_ = file_.size();
    open(0);
  }
  // A header cannot count past 4 GiB, so the samples are read without it.
  if (is_open() && data && has_plain_samples(format_)) {
    origin_ = *data;
    open(SF_FORMAT_RAW | SF_ENDIAN_LITTLE | (format_ & SF_FORMAT_SUBMASK));
  }
}

/// Where the samples start in a WAV file whose writer could not go back to fill in their size.
std::optional<uint64_t> SoundFile::find_endless_data() {
  constexpr uint32_t least_placeholder = 0x7FFF0000;
  uint32_t size = 0;
  for (size_t at = 12; is_wave(start_) && at + 8 <= start_.size(); at += 8 + size_t{size} + size % 2) {
    std::memcpy(&size, &start_[at + 4], sizeof(size));
    if (start_.compare(at, 4, "data") != 0) continue;
    if (size != 0 && size < least_placeholder) break;
    start_.replace(at + 4, 4, 4, '\xFF');
    return at + 8;
  }
  return std::nullopt;
}

void SoundFile::open(int raw_format) {
  SF_VIRTUAL_IO calls{
      .get_filelen = [](void* data) -> sf_count_t {
        const auto& self = *static_cast<SoundFile*>(data);
        return static_cast<sf_count_t>(self.size_.value_or(endless) - self.origin_);
      },
      .seek = [](sf_count_t offset, int whence, void* data) -> sf_count_t {
        auto& self = *static_cast<SoundFile*>(data);
        const uint64_t from = whence == SEEK_SET   ? self.origin_
                              : whence == SEEK_CUR ? self.position_
                                                   : self.size_.value_or(endless);
        const uint64_t target = from + static_cast<uint64_t>(offset);
        if (target < self.origin_ || target > endless) return -1;
        self.position_ = target;
        return static_cast<sf_count_t>(target - self.origin_);
      },
      .read = [](void* into, sf_count_t count, void* data) -> sf_count_t {
        auto& self = *static_cast<SoundFile*>(data);
        try {
          return static_cast<sf_count_t>(self.read_bytes({static_cast<char*>(into), static_cast<size_t>(count)}));
        } catch (const std::exception&) {
          self.failure_ = std::current_exception();
          return 0;
        }
      },
      .tell = [](void* data) -> sf_count_t {
        const auto& self = *static_cast<SoundFile*>(data);
        return static_cast<sf_count_t>(self.position_ - self.origin_);
      }};
  SF_INFO facts{};
  if (raw_format != 0)
    facts = {.samplerate = static_cast<int>(rate_), .channels = static_cast<int>(channels_), .format = raw_format};
  handle_.reset();
  position_ = origin_;
  // The library keeps the reason for a failure to open in one global place.
  static std::mutex opening;
  const std::scoped_lock lock(opening);
  handle_.reset(sf_open_virtual(&calls, SFM_READ, &facts, this));
  if (failure_) std::rethrow_exception(failure_);
  problem_ = is_open() ? "" : sf_strerror(nullptr);
  rate_ = static_cast<size_t>(facts.samplerate);
  channels_ = static_cast<size_t>(facts.channels);
  format_ = facts.format;
  frames_.reset();
  if (facts.frames != SF_COUNT_MAX && (size_ || raw_format == 0)) frames_ = facts.frames;
}

size_t SoundFile::read_bytes(std::span<char> into) {
  size_t done = position_ < start_.size() ? start_.copy(into.data(), into.size(), position_) : 0;
  if (size_) {
    done += file_.read(into.subspan(done), position_ + done);
  } else if (is_open() && position_ + done == pipe_position_) {
    done += file_.read(into.subspan(done));
    pipe_position_ = position_ + done;
  }
  position_ += done;
  return done;
}

/// The library stops at the length that an MP3 file's first frame suggests. That is too short for files that were
/// joined, and may be for one of varying bit rate that was written to a pipe.
bool SoundFile::open_rest() {
  constexpr size_t least_bytes = 1024;
  if ((format_ & SF_FORMAT_TYPEMASK) != SF_FORMAT_MPEG || position_ == origin_ ||
      position_ + least_bytes > size_.value_or(0))
    return false;
  const std::pair form(rate_, channels_);
  origin_ = position_;
  open(0);
  // What is left may be a tag.
  problem_ = is_open() && form != std::pair(rate_, channels_) ? "its rate or its channels change" : "";
  if (!problem_.empty()) handle_.reset();
  std::tie(rate_, channels_) = form;
  return is_open();
}

size_t SoundFile::read(std::span<float> samples) {
  while (is_open() && problem_.empty()) {
    const sf_count_t count =
        sf_readf_float(handle_.get(), samples.data(), static_cast<sf_count_t>(samples.size() / channels_));
    if (failure_) std::rethrow_exception(failure_);
    if (sf_error(handle_.get()) != SF_ERR_NO_ERROR) problem_ = sf_strerror(handle_.get());
    if (count > 0) return static_cast<size_t>(count);
    if (!problem_.empty() || !open_rest()) break;
  }
  return 0;
}

}  // namespace puna
