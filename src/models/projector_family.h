#pragma once

#include "layers/network.h"
#include "models/import.h"
#include "models/projector.h"

namespace puna {

/// What a file in projectors/ defines. projector.cpp lists them.
struct ProjectorFamily {
  std::string_view name;                                // GGUF's clip.projector_type
  std::initializer_list<std::string_view> model_types;  // config.json's model_type
  /// The folder's settings have those of its image processor under "processor.".
  Checkpoint (*import_folder)(Import& folder);
  /// The shape has its patches' side and colours already. The settings are those under "clip.vision.".
  void (*read_shape)(const Settings& settings, const ImageBudget& budget, ProjectorShape& shape);
  Value (*record)(const Scope& model, const ProjectorShape& shape);
};

inline constexpr size_t most_image_side = 4096;
inline constexpr size_t most_merged_side = 16;

/// Copies settings of "vision_config." to GGUF's, and the processor's colours and filter.
void import_vision_settings(Import& folder, std::initializer_list<Rename> counts);

/// The filter that the settings name, or else this one.
Filter read_filter(const Settings& settings, Filter usual);

}  // namespace puna
