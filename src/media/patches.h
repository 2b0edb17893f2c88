#pragma once

#include <array>
#include <vector>

#include "media/image.h"

namespace puna {

struct PatchRules {
  size_t side = 0;         // of a patch, in pixels
  size_t merged_side = 1;  // of the square of patches that becomes a token
  size_t window_side = 0;  // in tokens, of the squares within which patches attend; 0 for none
  std::array<float, image_channels> mean{};
  std::array<float, image_channels> deviation{};
};

/// An image as an encoder reads it. The patches of a window are together, and within it those of a token.
struct Patches {
  Extent grid;
  std::vector<float> values;  // [patches, channel, row, column]
  std::vector<int32_t> rows;  // of each patch in the grid
  std::vector<int32_t> columns;
  std::vector<int32_t> window_ends;   // the patch after each window's last
  std::vector<int32_t> token_starts;  // the first patch of each token, row by row
};

/// Pixels past the last whole token are left out.
Patches cut_patches(const Image& image, const PatchRules& rules);

}  // namespace puna
