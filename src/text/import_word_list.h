#pragma once

#include <filesystem>

#include "formats/metadata.h"

namespace puna {

/// Where RWKV's folders have their tokens, in place of a tokenizer.json.
inline constexpr auto word_list_name = "rwkv_vocab_v20230424.txt";

/// A line has a token's number, counted from 1, its text as Python writes a string or bytes, and its size. `settings`
/// is tokenizer_config.json.
void import_word_list(const std::filesystem::path& path, const Metadata& settings, size_t vocabulary_size,
                      Metadata& into);

}  // namespace puna
