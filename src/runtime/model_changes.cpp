#include "runtime/model_changes.h"
#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "models/adapter.h"

namespace puna {

const Metadata& ModelChanges::apply_overrides(Metadata& metadata) const {
  for (const auto& [key, value] : overrides.entries()) {
    if (!metadata.contains(key)) log::info("the model has no setting {} to override; adding it", quote(key));
    metadata.set(key, value);
  }
  const std::string prefix = metadata.get<std::string>("general.architecture") + '.';
  // A factor alone asks for linear scaling, unless the model already scales in its own way.
  if (architecture_overrides.contains("rope.scaling.factor") &&
      metadata.get<std::string>(prefix + "rope.scaling.type", "none") == "none") {
    metadata.set(prefix + "rope.scaling.type", std::string("linear"));
  }
  for (const auto& [key, value] : architecture_overrides.entries()) metadata.set(prefix + key, value);
  return metadata;
}

void ModelChanges::attach_adapters(Checkpoint& checkpoint) const {
  for (size_t number = 0; const AdapterChoice& adapter : adapters)
    attach_adapter(checkpoint, open_adapter(adapter.path, checkpoint), number++);
}

void ModelChanges::merge_adapters(Checkpoint& checkpoint) const {
  for (const auto& [path, scale] : adapters) merge_adapter(checkpoint, open_adapter(path, checkpoint), scale);
}

std::vector<float> ModelChanges::adapter_scales() const {
  std::vector<float> scales(adapters.size());
  std::ranges::transform(adapters, scales.begin(), &AdapterChoice::scale);
  return scales;
}

}  // namespace puna
