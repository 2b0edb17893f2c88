#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "formats/checkpoint.h"

namespace puna {

/// Opens a Hugging Face folder: the tensors of model.safetensors, or of the shards that its index names, under
/// their own names, with config.json as the metadata. Types that GGUF lacks (BOOL, U8, F8_E4M3...) have only a
/// name and a size.
Checkpoint open_safetensors_folder(const std::filesystem::path& folder);

/// The tensors of one file, with no metadata.
Checkpoint open_safetensors_file(const std::filesystem::path& path);

/// The file name of each tensor's shard, from a model.safetensors.index.json.
std::map<std::string, std::string> read_safetensors_index(const std::filesystem::path& path);

}  // namespace puna
