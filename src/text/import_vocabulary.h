#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer_file.h"
#include "text/vocabulary.h"

namespace puna {

/// A folder's tokens with their types, on the way to GGUF's form.
class ImportedVocabulary {
 public:
  /// Takes the file's tokens, then the added tokens of the file and of `config`, its tokenizer_config.json.
  /// `size` is the number of tokens to end with, or 0 for as many as there are.
  ImportedVocabulary(TokenizerFile& file, const Metadata& config, size_t size);

  size_t size() const { return spellings_.size(); }
  std::string_view spelling(Token token) const { return spellings_[token]; }
  std::optional<Token> find(std::string_view spelling) const;
  bool is_added(Token token) const { return rules_.contains(token); }
  void set_type(Token token, TokenType type) { types_[token] = type; }

  /// Sets the tokens, their types and scores, the merges and the added tokens' rules.
  void move_into(Metadata& into) &&;

 private:
  void add(const Metadata& settings, const std::string& path, int64_t id);
  void mark_word_starts();
  std::vector<float> scores_from_merges() const;

  TokenizerFile* file_;
  size_t limit_;
  std::vector<std::string> spellings_;
  std::vector<TokenType> types_;
  size_t model_size_;               // the tokens before this are the model's own
  std::map<Token, int32_t> rules_;  // of the added tokens
};

}  // namespace puna
