#pragma once

#include <filesystem>
#include <vector>

#include "formats/checkpoint.h"
#include "layers/pooling.h"

namespace puna {

/// What sentence-transformers does after the model itself.
struct Modules {
  Pooling pooling = Pooling::none;
  std::vector<Checkpoint> projections;  // of the pooled vector, each with its config.json
};

/// Fails on a module that is not implemented.
Modules import_modules(const std::filesystem::path& folder);

/// Adds the projections under GGUF's names, dense_2 and dense_3.
void add_projections(const Modules& modules, Checkpoint& model);

}  // namespace puna
