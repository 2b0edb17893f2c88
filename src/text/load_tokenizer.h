#pragma once

#include <filesystem>

#include "text/tokenizer.h"

namespace puna {

/// The tokenizer of a GGUF file or a Hugging Face folder, whatever the model's architecture.
Tokenizer load_tokenizer(const std::filesystem::path& path);

}  // namespace puna
