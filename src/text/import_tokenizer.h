#pragma once

#include <cstddef>
#include <filesystem>

namespace puna {

class Metadata;

/// Sets GGUF's tokenizer.* keys from a Hugging Face folder: the vocabulary, the special tokens and the chat
/// templates. The vocabulary is padded with unused tokens to `vocabulary_size`, the embedding's row count;
/// 0 leaves it at its own size. A pipeline that cannot be reproduced exactly is refused by name.
void import_tokenizer(const std::filesystem::path& folder, size_t vocabulary_size, Metadata& into);

}  // namespace puna
