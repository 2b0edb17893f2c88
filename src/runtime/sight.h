#pragma once

#include <filesystem>
#include <memory>

#include "engine/image_encoder.h"
#include "models/projector.h"
#include "runtime/hardware.h"

namespace puna {

inline constexpr std::string_view no_sight =
    "the model takes only text; one that can see needs its projector, which --mmproj names";

struct ProjectorOptions {
  std::filesystem::path path;  // an mmproj file or a Hugging Face folder; empty for none
  bool is_named = false;       // by the user, so that a fault in it is an error and not a notice
  bool offloads = true;
  ImageBudget budget;
};

/// A loaded projector.
struct Sight {
  ProjectorShape shape;
  size_t width = 0;          // of its rows
  uint64_t fingerprint = 0;  // if it was asked for
  std::unique_ptr<ImageEncoder> encoder;
};

/// Nothing if the language model, which must be sound, is to take only text.
std::optional<Sight> load_sight(const ProjectorOptions& options, const Checkpoint& language_model, Hardware& hardware,
                                bool wants_fingerprint);

}  // namespace puna
