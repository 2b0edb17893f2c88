#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/token.h"
#include "media/image.h"

namespace puna {

/// An image, or a tile of one, in a prompt. Its tokens are negative, and only tell it from other images.
struct PlacedImage {
  size_t first = 0;  // the index of its first token
  Extent grid;       // of its tokens, which go row by row
  std::shared_ptr<const Image> pixels;

  size_t end() const { return first + grid.area(); }
};

constexpr bool is_text(Token token) { return token >= 0; }
std::vector<Token> text_among(std::span<const Token> tokens);

/// Of images in the order of their places, the first that has a token in this range, or null.
const PlacedImage* first_image_within(std::span<const PlacedImage> images, size_t begin, size_t end);

/// The image that would be cut in two at this length, or null.
const PlacedImage* image_across(std::span<const PlacedImage> images, size_t length);

/// For RoPE on three axes. An image's tokens share one time, and take up as many positions as its longer side has.
struct AxialPosition {
  int32_t time;
  int32_t row;
  int32_t column;
};

AxialPosition axial_position(std::span<const PlacedImage> images, size_t index);

}  // namespace puna
