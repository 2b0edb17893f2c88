#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "formats/checkpoint.h"
#include "media/image_cutting.h"
#include "media/patches.h"
#include "program/program.h"

// A projector is an image encoder with the layers that lead into one language model: what an mmproj file holds.
namespace puna {

/// A sound projector, of a kind that is not implemented.
class UnsupportedProjector : public Error {
 public:
  using Error::Error;
};

/// The text around an image's rows in a prompt.
struct ImageSpelling {
  std::string_view mark;  // what the model's template writes for an image
  std::string_view opening;
  std::string_view closing;
  /// What the template itself writes on each side of the mark.
  std::string_view before_mark;
  std::string_view after_mark;
  /// Before a tile, with its row and its column from 1.
  std::string_view tile_opening;
};

/// In tokens. Each is 0 for the model's own.
struct ImageBudget {
  size_t least = 0;
  size_t most = 0;
};

struct ProjectorShape {
  ImageRecipe recipe;
  PatchRules patches;
  ImageSpelling spelling;

  size_t most_patches() const { return recipe.most_piece_tokens() * patches.merged_side * patches.merged_side; }
};

/// An mmproj file as it is, or the same view of a Hugging Face folder. Nothing for a folder of a model without sight.
std::optional<Checkpoint> open_projector(const std::filesystem::path& path);

bool is_projector(const Checkpoint& checkpoint);

ProjectorShape read_projector_shape(const Checkpoint& projector, const ImageBudget& budget = {});

/// Its output "image_rows" has a row for each token of one piece of an image. engine/image_encoder fills its inputs.
Program record_projector(const Checkpoint& projector, const ProjectorShape& shape);

}  // namespace puna
