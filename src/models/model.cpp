#include "models/model.h"

#include "base/error.h"
#include "models/architecture.h"

namespace puna {
namespace {

const Architecture& architecture_of(const Checkpoint& checkpoint) {
  return find_architecture(checkpoint.metadata.get<std::string>("general.architecture"));
}

}  // namespace

size_t trained_context(const Checkpoint& checkpoint) {
  return Settings(checkpoint.metadata, fmt::format("{}.", architecture_of(checkpoint).name)).count("context_length");
}

Program record_model(const Checkpoint& checkpoint, size_t context) {
  const Architecture& architecture = architecture_of(checkpoint);
  Network network(checkpoint, architecture.name, context);
  architecture.record(Scope(network));
  return std::move(network).finish();
}

}  // namespace puna
