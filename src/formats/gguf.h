#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

namespace puna {

/// Opens a GGUF file of version 2 or 3. Given the first of several shards, it opens them all as one checkpoint,
/// without the `split.*` keys. Tensors stay mapped and are not read.
Checkpoint open_gguf(const std::filesystem::path& path);

/// Writes one GGUF file of version 3, a few rows at a time. The file appears only when it is whole.
void write_gguf(const Checkpoint& checkpoint, const std::filesystem::path& path);

}  // namespace puna
