#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "text/recipe.h"
#include "text/vocabulary.h"

namespace puna {

/// Turns words into tokens.
class WordModel {
 public:
  WordModel() = default;
  WordModel(const WordModel&) = delete;
  WordModel& operator=(const WordModel&) = delete;
  virtual ~WordModel() = default;

  virtual void encode(const Pieces& words, std::vector<Token>& to) const = 0;
};

/// Only the vocabulary must outlive the model.
struct WordModelSource {
  const Metadata& metadata;
  const Recipe& recipe;
  const Vocabulary& vocabulary;
  std::optional<Token> unknown;
};

std::unique_ptr<WordModel> make_bpe(const WordModelSource& source);
std::unique_ptr<WordModel> make_word_piece(const WordModelSource& source);
std::unique_ptr<WordModel> make_unigram(const WordModelSource& source);
std::unique_ptr<WordModel> make_longest_match(const WordModelSource& source);

/// The bytes of a token of that last kind, which GGUF spells with Python's escapes.
void append_unescaped(std::string_view spelling, std::string& to);

}  // namespace puna
