#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

namespace puna {

/// One of whisper.cpp's .bin files, under GGUF's names and keys and with its tokenizer.
Checkpoint import_whisper_file(const std::filesystem::path& path);

/// From a folder's generation_config.json, if it lists any.
void import_alignment_heads(const Metadata& generation, Metadata& into);

}  // namespace puna
