#include "engine/placed_image.h"

#include <algorithm>

namespace puna {

std::vector<Token> text_among(std::span<const Token> tokens) {
  std::vector<Token> text;
  std::ranges::copy_if(tokens, std::back_inserter(text), is_text);
  return text;
}

const PlacedImage* first_image_within(std::span<const PlacedImage> images, size_t begin, size_t end) {
  const auto image = std::ranges::upper_bound(images, begin, {}, &PlacedImage::end);
  return image != images.end() && std::max(image->first, begin) < end ? &*image : nullptr;
}

const PlacedImage* image_across(std::span<const PlacedImage> images, size_t length) {
  const PlacedImage* image = first_image_within(images, length, length + 1);
  return image != nullptr && image->first < length ? image : nullptr;
}

AxialPosition axial_position(std::span<const PlacedImage> images, size_t index) {
  size_t saved = 0;
  for (const PlacedImage& image : images) {
    if (index < image.first) break;
    if (index < image.end()) {
      const auto time = static_cast<int32_t>(image.first - saved);
      const size_t token = index - image.first;
      return {time, time + static_cast<int32_t>(token / image.grid.width),
              time + static_cast<int32_t>(token % image.grid.width)};
    }
    saved += image.grid.area() - std::max(image.grid.width, image.grid.height);
  }
  const auto position = static_cast<int32_t>(index - saved);
  return {position, position, position};
}

}  // namespace puna
