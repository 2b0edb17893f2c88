#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

// whisper.cpp's .bin files. Their tensors keep the names that the models' makers gave them.
namespace puna {

inline constexpr auto ggml_tokens_key = "tokens";

bool is_ggml_file(const std::filesystem::path& path);

/// The settings are named as in a config.json. The bytes of the tokens, by rank, are under `ggml_tokens_key`.
Checkpoint open_whisper_file(const std::filesystem::path& path);

Checkpoint open_silero_file(const std::filesystem::path& path);

}  // namespace puna
