#include "text/import_ranks.h"

#include <unordered_set>

#include "text/keys.h"
#include "text/unicode.h"
#include "text/vocabulary.h"

namespace puna {

void import_ranks(std::span<const std::string> tokens, std::span<const std::string> controls, Metadata& into) {
  namespace key = tokenizer_key;
  const std::unordered_set<std::string_view> known(tokens.begin(), tokens.end());
  std::vector<std::string> spellings;
  std::vector<std::string> merges;
  for (const std::string_view token : tokens) {
    append_byte_spelling(token, spellings.emplace_back());
    for (size_t cut = 1; cut < token.size(); ++cut) {
      if (!known.contains(token.substr(0, cut)) || !known.contains(token.substr(cut))) continue;
      std::string& merge = merges.emplace_back();
      append_byte_spelling(token.substr(0, cut), merge);
      append_byte_spelling(token.substr(cut), merge += ' ');
    }
  }
  spellings.insert(spellings.end(), controls.begin(), controls.end());
  std::vector<int32_t> types(tokens.size(), static_cast<int32_t>(TokenType::normal));
  types.resize(spellings.size(), static_cast<int32_t>(TokenType::control));
  into.set(key::model, std::string("gpt2"));
  into.set(key::family, std::string("gpt-2"));
  into.set(key::tokens, std::move(spellings));
  into.set(key::types, std::move(types));
  into.set(key::merges, std::move(merges));
  for (const char* role : {"tokenizer.ggml.bos_token_id", "tokenizer.ggml.eos_token_id"})
    into.set(role, static_cast<uint32_t>(tokens.size()));
}

}  // namespace puna
