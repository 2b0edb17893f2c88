#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "formats/metadata.h"
#include "text/keys.h"
#include "text/unicode.h"
#include "text/vocabulary.h"

// Small vocabularies with only GGUF's own keys.
namespace puna::testing {

using Strings = std::vector<std::string>;

inline Token add_token(Metadata& metadata, const std::string& spelling, TokenType type = TokenType::normal) {
  const Strings* before = metadata.find_strings(tokenizer_key::tokens);
  Strings tokens = before == nullptr ? Strings() : *before;
  auto types = metadata.get<std::vector<int64_t>>(tokenizer_key::types, {});
  tokens.push_back(spelling);
  types.push_back(static_cast<int64_t>(type));
  metadata.set(tokenizer_key::scores, std::vector<float>(tokens.size(), -1));
  metadata.set(tokenizer_key::tokens, tokens);
  metadata.set(tokenizer_key::types, types);
  return static_cast<Token>(tokens.size() - 1);
}

/// Token N is the byte N.
inline Metadata byte_vocabulary(const std::string& family = "gpt-2") {
  Strings tokens(256);
  for (size_t byte = 0; byte < 256; ++byte) append_byte_spelling(std::string(1, static_cast<char>(byte)), tokens[byte]);
  tokens.insert(tokens.end(), {"aa", "aaaa", "ĠĠ", ".."});
  Metadata metadata;
  metadata.set(tokenizer_key::model, std::string("gpt2"));
  metadata.set(tokenizer_key::family, family);
  metadata.set(tokenizer_key::add_bos, false);
  metadata.set(tokenizer_key::types, std::vector<int32_t>(tokens.size(), 1));
  metadata.set(tokenizer_key::tokens, tokens);
  metadata.set(tokenizer_key::merges, Strings{"a a", "aa aa", "Ġ Ġ", ". ."});
  return metadata;
}

/// For the models llama, t5 and bert: <unk>, <s>, </s>, ▁, a, ▁a, aa, ., ▁., and then the bytes.
inline Metadata marked_vocabulary(const std::string& model) {
  Strings tokens = {"<unk>", "<s>", "</s>", "▁", "a", "▁a", "aa", ".", "▁."};
  std::vector<int32_t> types = {2, 3, 3, 1, 1, 1, 1, 1, 1};
  for (int byte = 0; byte < 256 && model == "llama"; ++byte) tokens.push_back(fmt::format("<0x{:02X}>", byte));
  types.resize(tokens.size(), 6);
  Metadata metadata;
  metadata.set(tokenizer_key::model, model);
  metadata.set(tokenizer_key::scores, std::vector<float>(tokens.size(), -1));
  metadata.set(tokenizer_key::tokens, tokens);
  metadata.set(tokenizer_key::types, types);
  metadata.set(tokenizer_key::add_space, true);
  metadata.set(tokenizer_key::squeeze_spaces, true);
  metadata.set("tokenizer.ggml.unknown_token_id", 0U);
  metadata.set("tokenizer.ggml.bos_token_id", 1U);
  metadata.set("tokenizer.ggml.eos_token_id", 2U);
  metadata.set("tokenizer.ggml.seperator_token_id", 2U);
  return metadata;
}

}  // namespace puna::testing
