#pragma once

#include "layers/network.h"

// How a language model takes the rows of images among its tokens. Without a projector, these record nothing.
namespace puna {

/// Puts an image's rows in place of its tokens' embeddings. They may carry `further` more, for the first blocks.
Value place_images(const Scope& model, Value embedded, size_t further = 0);

/// After a block: adds what an image's rows carry for it.
Value add_image_features(const Scope& block, Value hidden);

}  // namespace puna
