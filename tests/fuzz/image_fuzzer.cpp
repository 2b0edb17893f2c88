#include "base/error.h"
#include "media/image_cutting.h"
#include "media/image_file.h"
#include "media/patches.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace puna;
  try {
    const ImageFile file("the input", std::string(reinterpret_cast<const char*>(bytes), size));
    if (file.size().area() > 1 << 18) return 0;
    const ImageRecipe recipe{.fit = static_cast<Fit>(size % 4),
                             .filter = static_cast<Filter>(1 + size % 3),
                             .token_side = 4,
                             .tile_side = 8,
                             .longest_side = size % 4 == 1 ? size_t{24} : 0,
                             .least_area = 32,
                             .most_area = 160};
    for (const Image& piece : cut_image(recipe, file.decode())) {
      const size_t tokens = cut_patches(piece, {2, 2, 2, {0, 0, 0}, {1, 1, 1}}).token_starts.size();
      if (tokens == 0 || tokens > recipe.most_piece_tokens()) std::abort();
    }
  } catch (const Error&) {
  }
  return 0;
}
