#include "models/model.h"

#include "base/error.h"
#include "models/architecture.h"

namespace puna {
namespace {

const Architecture& architecture_of(const Checkpoint& checkpoint) {
  return find_architecture(checkpoint.metadata.get<std::string>("general.architecture"));
}

Settings settings_of(const Checkpoint& checkpoint) {
  return {checkpoint.metadata, fmt::format("{}.", architecture_of(checkpoint).name)};
}

}  // namespace

size_t trained_context(const Checkpoint& checkpoint) { return settings_of(checkpoint).count("context_length"); }

Pooling trained_pooling(const Checkpoint& checkpoint) {
  const Settings settings = settings_of(checkpoint);
  if (const Pooling named = read_pooling(settings); named != Pooling::none || settings.get("attention.causal", true))
    return named;
  return checkpoint.tensors.contains("cls.output.weight") ? Pooling::rank : Pooling::mean;
}

Program record_model(const Checkpoint& checkpoint, size_t context, CacheTypes cache) {
  const Architecture& architecture = architecture_of(checkpoint);
  Network network(checkpoint, architecture.name, context, cache);
  architecture.record(Scope(network));
  return std::move(network).finish();
}

}  // namespace puna
