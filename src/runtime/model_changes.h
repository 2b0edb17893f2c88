#pragma once

#include <filesystem>
#include <vector>

#include "formats/checkpoint.h"

namespace puna {

inline constexpr double most_adapter_scale = 1000;

struct AdapterChoice {
  std::filesystem::path path;
  float scale = 1;
};

/// What a user changes about a model before it runs.
struct ModelChanges {
  Metadata overrides;
  Metadata architecture_overrides;  // keys without the architecture's name, such as "rope.freq_base"
  std::vector<AdapterChoice> adapters;

  const Metadata& apply_overrides(Metadata& metadata) const;
  void attach_adapters(Checkpoint& checkpoint) const;
  void merge_adapters(Checkpoint& checkpoint) const;
  std::vector<float> adapter_scales() const;
};

}  // namespace puna
