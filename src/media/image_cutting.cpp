#include "media/image_cutting.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/pages.h"

// Sizes are worked out in doubles and in the references' order, since a rounding changes the number of tokens.
namespace puna {
namespace {

constexpr size_t most_elongation = 200;

double quotient(size_t dividend, size_t divisor) {
  return static_cast<double>(dividend) / static_cast<double>(divisor);
}

/// The size in the same shape whose longer side is this long, with the other one rounded down to a pixel.
Extent with_longer_side(Extent size, size_t side) {
  const double ratio = quotient(size.width, size.height);
  if (size.width >= size.height) return {side, static_cast<size_t>(static_cast<double>(side) / ratio)};
  return {static_cast<size_t>(static_cast<double>(side) * ratio), side};
}

Extent before_tiling(const ImageRecipe& recipe, Extent size) {
  Extent scaled = with_longer_side(size, recipe.longest_side);
  size_t& shorter = size.width >= size.height ? scaled.height : scaled.width;
  shorter = std::max<size_t>(round_up(shorter, 2), 1);
  return scaled;
}

Extent count_tiles(const ImageRecipe& recipe, Extent size) {
  const size_t side = recipe.tile_side;
  const Extent scaled = with_longer_side(size, round_up(std::max(size.width, size.height), side));
  return {std::max<size_t>(divide_up(scaled.width, side), 1), std::max<size_t>(divide_up(scaled.height, side), 1)};
}

/// `tokens(length)` gives those along a side.
template <typename Tokens>
Extent in_whole_tokens(const ImageRecipe& recipe, Extent size, const Tokens& tokens) {
  const auto side = [&](size_t length) {
    return recipe.token_side * static_cast<size_t>(tokens(static_cast<double>(length)));
  };
  return {side(size.width), side(size.height)};
}

Extent fit_range(const ImageRecipe& recipe, Extent size) {
  if (std::max(size.width, size.height) > most_elongation * std::min(size.width, size.height))
    fail("it has {} by {} pixels, but a side may be only {} times the other", size.width, size.height, most_elongation);
  const auto unit = static_cast<double>(recipe.token_side);
  Extent fitted = in_whole_tokens(recipe, size, [&](double length) { return std::nearbyint(length / unit); });
  if (fitted.area() < recipe.least_area) {
    const double growth = std::sqrt(quotient(recipe.least_area, size.area()));
    fitted = in_whole_tokens(recipe, size, [&](double length) { return std::ceil(length * growth / unit); });
  }
  if (fitted.area() <= recipe.most_area) return fitted;
  const double excess = std::sqrt(quotient(size.area(), recipe.most_area));
  const auto most = static_cast<double>(recipe.most_piece_tokens());
  return in_whole_tokens(recipe, size,
                         [&](double length) { return std::clamp(std::floor(length / excess / unit), 1.0, most); });
}

Extent fit_filling(const ImageRecipe& recipe, Extent size) {
  const auto unit = static_cast<double>(recipe.token_side);
  const double growth = std::sqrt(quotient(recipe.most_area, size.area()));
  const Extent fitted = in_whole_tokens(recipe, size, [&](double side) { return std::floor(growth * side / unit); });
  if (fitted.area() > 0) return fitted;
  const auto shorter = static_cast<double>(std::min(size.width, size.height));
  const auto most = static_cast<double>(recipe.most_piece_tokens());
  return in_whole_tokens(recipe, size, [&](double length) { return std::min(std::floor(length / shorter), most); });
}

}  // namespace

size_t ImageRecipe::most_piece_tokens() const {
  return has_one_size() ? grid_of({tile_side, tile_side}).area() : most_area / (token_side * token_side);
}

ImageLayout lay_out_image(const ImageRecipe& recipe, Extent size) {
  if (!recipe.has_one_size()) return {recipe.fit == Fit::range ? fit_range(recipe, size) : fit_filling(recipe, size)};
  const Extent tiles = recipe.fit == Fit::tiles ? count_tiles(recipe, before_tiling(recipe, size)) : Extent();
  return {{recipe.tile_side, recipe.tile_side}, tiles.area() > 1 ? tiles : Extent()};
}

std::vector<Image> cut_image(const ImageRecipe& recipe, Image image) {
  const auto [piece, tiles] = lay_out_image(recipe, image.size);
  if (recipe.longest_side > 0) image = resize(image, before_tiling(recipe, image.size), recipe.filter);
  if (tiles.area() > 0) image = resize(image, {tiles.width * piece.width, tiles.height * piece.height}, recipe.filter);
  std::vector<Image> pieces;
  for (size_t tile = 0; tile < tiles.area(); ++tile)
    pieces.push_back(crop(image, tile % tiles.width * piece.width, tile / tiles.width * piece.height, piece));
  pieces.push_back(resize(image, piece, recipe.filter));
  return pieces;
}

}  // namespace puna
