#pragma once

#include <span>

#include "runtime/generation.h"
#include "runtime/loaded_model.h"

namespace puna {

using ImageFiles = std::vector<std::shared_ptr<const ImageFile>>;

/// The tokens of a text with a mark for each image, and the places of the images' pieces. No image is decoded, so
/// their tokens are all alike until `fill_images`.
Prompt lay_out_prompt(const LoadedModel& model, const MarkedText& text, const ImageFiles& images);

/// Gives each piece its pixels, and tokens by which the cache knows them. A prompt that is too long for the context,
/// and so will be refused, is left as it is.
void fill_images(const LoadedModel& model, Prompt& prompt, const ImageFiles& images);

}  // namespace puna
