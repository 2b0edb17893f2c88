#pragma once

#include <span>
#include <string_view>

#include "media/image.h"

namespace puna {

/// Both functions fail with the reason alone.
struct ImageFormat {
  std::string_view name;
  Extent (*measure)(std::span<const uint8_t> file);
  /// Over zeros, to four bytes a pixel, of which the last is its opacity.
  void (*decode)(std::span<const uint8_t> file, Extent size, std::span<uint8_t> pixels);
};

/// By the first bytes. It fails on any but JPEG, PNG and WebP, with the name of the format if it is a common one.
const ImageFormat& find_image_format(std::string_view file);

/// EXIF's number, from 1 to 8, for how a JPEG file's pixels are to be turned.
int read_orientation(std::span<const uint8_t> file);

}  // namespace puna
