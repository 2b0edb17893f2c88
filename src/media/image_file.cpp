#include "media/image_file.h"

#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "media/image_formats.h"

namespace puna {
namespace {

constexpr size_t most_pixels = size_t{1} << 27;
constexpr size_t longest_side = 65535;

std::span<const uint8_t> as_file(const std::string& bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

}  // namespace

ImageFile::ImageFile(std::string name, std::string bytes) : name_(std::move(name)), bytes_(std::move(bytes)) {
  try {
    format_ = &find_image_format(bytes_);
    stored_size_ = format_->measure(as_file(bytes_));
    if (stored_size_.area() == 0) fail("it has no pixels");
  } catch (const Error& error) {
    fail("cannot read {} as an image: {}", name_, error.what());
  }
  const auto [width, height] = stored_size_;
  if (stored_size_.area() > most_pixels || std::max(width, height) > longest_side) {
    fail("{} has {} by {} pixels, past the limit of {} in all and {} on a side", name_, width, height, most_pixels,
         longest_side);
  }
  if (format_->name == "JPEG") orientation_ = read_orientation(as_file(bytes_));
}

ImageFile::ImageFile(const std::filesystem::path& path) : ImageFile(path.string(), read_file(path, most_image_bytes)) {}

Image ImageFile::decode() const {
  std::vector<uint8_t> stored(4 * stored_size_.area());
  try {
    format_->decode(as_file(bytes_), stored_size_, stored);
  } catch (const Error& error) {
    fail("cannot read {} as {}: {}", name_, format_->name, error.what());
  }
  const bool starts_right = orientation_ == 2 || orientation_ == 3 || orientation_ >= 7;
  const bool starts_below = orientation_ == 3 || orientation_ == 4 || orientation_ == 6 || orientation_ == 7;
  Image image{size(), std::vector<uint8_t>(image_channels * stored_size_.area())};
  uint8_t* next = image.pixels.data();
  for (size_t y = 0; y < image.size.height; ++y) {
    for (size_t x = 0; x < image.size.width; ++x) {
      auto [column, row] = is_on_its_side() ? std::pair(y, x) : std::pair(x, y);
      if (starts_right) column = stored_size_.width - 1 - column;
      if (starts_below) row = stored_size_.height - 1 - row;
      const uint8_t* pixel = &stored[4 * (row * stored_size_.width + column)];
      for (size_t channel = 0; channel < image_channels; ++channel)
        *next++ = static_cast<uint8_t>(255 - ((255 - pixel[channel]) * pixel[3] + 127) / 255);
    }
  }
  return image;
}

}  // namespace puna
