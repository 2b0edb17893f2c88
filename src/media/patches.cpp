#include "media/patches.h"

#include <algorithm>

namespace puna {
namespace {

void add_patch(Patches& patches, const Image& image, const PatchRules& rules, size_t column, size_t row) {
  patches.rows.push_back(static_cast<int32_t>(row));
  patches.columns.push_back(static_cast<int32_t>(column));
  for (size_t channel = 0; channel < image_channels; ++channel) {
    for (size_t y = row * rules.side; y < (row + 1) * rules.side; ++y) {
      for (size_t x = column * rules.side; x < (column + 1) * rules.side; ++x) {
        const float level = static_cast<float>(image.at(x, y)[channel]) / 255;
        patches.values.push_back((level - rules.mean[channel]) / rules.deviation[channel]);
      }
    }
  }
}

}  // namespace

Patches cut_patches(const Image& image, const PatchRules& rules) {
  const size_t merged = rules.merged_side;
  const Extent tokens{image.size.width / rules.side / merged, image.size.height / rules.side / merged};
  Patches patches{.grid = {tokens.width * merged, tokens.height * merged},
                  .token_starts = std::vector<int32_t>(tokens.area())};
  patches.values.reserve(image.pixels.size());
  const auto add_token = [&](size_t x, size_t y) {
    patches.token_starts[y * tokens.width + x] = static_cast<int32_t>(patches.rows.size());
    for (size_t member = 0; member < merged * merged; ++member)
      add_patch(patches, image, rules, x * merged + member % merged, y * merged + member / merged);
  };
  const size_t window = rules.window_side > 0 ? rules.window_side : std::max(tokens.width, tokens.height);
  for (size_t top = 0; top < tokens.height; top += window) {
    for (size_t left = 0; left < tokens.width; left += window) {
      for (size_t y = top; y < std::min(top + window, tokens.height); ++y) {
        for (size_t x = left; x < std::min(left + window, tokens.width); ++x) add_token(x, y);
      }
      patches.window_ends.push_back(static_cast<int32_t>(patches.rows.size()));
    }
  }
  return patches;
}

}  // namespace puna
