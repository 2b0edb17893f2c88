#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace puna {

struct Extent {
  size_t width = 0;
  size_t height = 0;

  size_t area() const { return width * height; }
  bool operator==(const Extent&) const = default;
};

inline constexpr size_t image_channels = 3;

struct Image {
  Extent size;
  std::vector<uint8_t> pixels;  // [height, width, red green blue]

  const uint8_t* at(size_t x, size_t y) const { return &pixels[(y * size.width + x) * image_channels]; }
};

/// Numbered as in Pillow, and so in a model's settings.
enum class Filter : uint8_t { lanczos = 1, bilinear, bicubic };

/// To the same bytes as Pillow, by which models' training images were resized.
Image resize(const Image& image, Extent size, Filter filter);

Image crop(const Image& image, size_t left, size_t top, Extent size);

}  // namespace puna
