#pragma once

#include <vector>

#include "media/image.h"

// How a model's reference processor brings an image to the sizes that its encoder takes.
namespace puna {

enum class Fit : uint8_t {
  square,  // stretched to one tile
  tiles,   // cut into tiles, which the whole image follows as one more
  range,   // kept near its size, within a range of areas
  fill     // scaled up or down to the largest area
};

struct ImageRecipe {
  Fit fit = Fit::square;
  Filter filter = Filter::bicubic;
  size_t token_side = 0;    // in pixels, as are the others
  size_t tile_side = 0;     // for the first two kinds
  size_t longest_side = 0;  // if set, it is first scaled to this
  size_t least_area = 0;    // for the last two kinds
  size_t most_area = 0;

  /// The tokens that a piece of this size becomes.
  Extent grid_of(Extent size) const { return {size.width / token_side, size.height / token_side}; }
  bool has_one_size() const { return fit == Fit::square || fit == Fit::tiles; }
  size_t most_piece_tokens() const;
};

struct ImageLayout {
  Extent piece;  // in pixels
  Extent tiles;  // none if there is only the whole image

  size_t pieces() const { return tiles.area() + 1; }
};

/// Fails on an image that is too thin for the model.
ImageLayout lay_out_image(const ImageRecipe& recipe, Extent size);

/// The tiles row by row, and then the whole.
std::vector<Image> cut_image(const ImageRecipe& recipe, Image image);

}  // namespace puna
