#include <algorithm>

#include "base/error.h"
#include "formats/metadata.h"
#include "text/keys.h"
#include "text/unicode.h"
#include "text/word_model.h"

namespace puna {
namespace {

constexpr int64_t longest_word_limit = 1024;

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (static_cast<uint8_t>(byte) & 0xC0) != 0x80; });
}

/// Takes the longest token at each place. GGUF marks the tokens that start a word, where BERT marks the others.
class WordPiece final : public WordModel {
 public:
  WordPiece(const Vocabulary& vocabulary, Token unknown, size_t longest_word)
      : vocabulary_(&vocabulary), unknown_(unknown), longest_word_(longest_word) {}

  void encode(const Pieces& words, std::vector<Token>& to) const override {
    std::string marked;
    for (const ByteRange& range : words.ranges) {
      const size_t before = to.size();
      if (count_characters(words[range]) > longest_word_ ||
          !append_word(marked.assign(space_mark).append(words[range]), to)) {
        to.resize(before);
        to.push_back(unknown_);
      }
    }
  }

 private:
  bool append_word(std::string_view rest, std::vector<Token>& to) const {
    for (size_t mark = space_mark.size(); !rest.empty(); mark = 0) {
      // A mark in the text itself does not start a word.
      const bool at_own_mark = mark == 0 && rest.starts_with(space_mark);
      size_t size = at_own_mark ? space_mark.size() : std::min(rest.size(), vocabulary_->longest_piece());
      std::optional<Token> token;
      while (size > mark && !(token = vocabulary_->find_piece(rest.substr(0, size)))) --size;
      if (!token) return false;
      to.push_back(*token);
      rest.remove_prefix(size);
    }
    return true;
  }

  const Vocabulary* vocabulary_;
  Token unknown_;
  size_t longest_word_;  // in characters; a longer word is unknown
};

}  // namespace

std::unique_ptr<WordModel> make_word_piece(const WordModelSource& source) {
  if (!source.unknown) fail("a WordPiece tokenizer needs an unknown token, but this one has none");
  const auto longest_word = source.metadata.get<int64_t>(tokenizer_key::longest_word, 100);
  if (longest_word < 1 || longest_word > longest_word_limit) {
    fail("WordPiece's longest word should be 1 to {} characters, but is {}", longest_word_limit, longest_word);
  }
  return std::make_unique<WordPiece>(source.vocabulary, *source.unknown, longest_word);
}

}  // namespace puna
