#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "formats/metadata.h"

namespace puna {

/// The contents of tokenizer.json.
struct TokenizerFile {
  std::string model_type;           // BPE, WordPiece or Unigram
  std::vector<std::string> tokens;  // by id; empty where no token has that id
  std::vector<float> scores;        // Unigram's
  std::vector<std::string> merges;  // BPE's, each two tokens with a space between them
  Metadata settings;                // all the rest, with nested keys joined by dots
};

TokenizerFile read_tokenizer_file(const std::filesystem::path& path);

}  // namespace puna
