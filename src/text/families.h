#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "text/steps.h"

namespace puna {

inline constexpr std::string_view gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
/// Unicode's punctuation and ASCII's symbols.
inline constexpr std::string_view punctuation_pattern = R"([\p{P}!-/:-@\[-`{-~])";

/// Byte-level BPE tokenizers that prepare text in the same way. GGUF holds only the name.
struct Family {
  std::string_view names;  // values of tokenizer.ggml.pre, between spaces
  std::vector<Step> pre_tokenizer;
  bool whole_words = false;  // a word that is a token is not built from merges
  bool add_bos = false;      // where the file does not say
  bool nfc = false;
};

const std::vector<Family>& families();
/// Fails when the name is unknown.
const Family& find_family(std::string_view name);
/// The name under which llama.cpp splits text as these steps do.
std::optional<std::string_view> find_family_name(std::span<const Step> pre_tokenizer, bool whole_words);

}  // namespace puna
