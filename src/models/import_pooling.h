#pragma once

#include <filesystem>

#include "layers/pooling.h"

namespace puna {

/// What a folder's sentence-transformers modules say, or none without them. Fails on a module that is not implemented.
Pooling import_pooling(const std::filesystem::path& folder);

}  // namespace puna
