#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

namespace puna {

/// Opens a GGUF file or first shard as it is. Presents a Hugging Face folder under GGUF's tensor names and keys, with
/// its tokenizer, its chat template, and its generation_config.json as the `general.sampling.*` keys; and one of
/// whisper.cpp's files likewise.
Checkpoint open_checkpoint(const std::filesystem::path& path);

}  // namespace puna
