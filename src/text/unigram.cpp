#include <algorithm>

#include "base/error.h"
#include "text/unicode.h"
#include "text/word_model.h"

namespace puna {
namespace {

constexpr size_t longest_piece_limit = 512;
/// How far below the rarest token SentencePiece scores an unknown character.
constexpr double unknown_penalty = 10;

/// Chooses the tokens whose scores have the highest sum.
class Unigram final : public WordModel {
 public:
  Unigram(const Vocabulary& vocabulary, std::vector<float> scores, Token unknown)
      : vocabulary_(&vocabulary), scores_(std::move(scores)), unknown_(unknown) {
    for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) {
      if (vocabulary.is_piece(token)) unknown_score_ = std::min(unknown_score_, scores_[token] - unknown_penalty);
    }
  }

  void encode(const Pieces& words, std::vector<Token>& to) const override {
    std::vector<Path> best;
    for (const ByteRange& range : words.ranges) {
      find_best_paths(words[range], best);
      append_path(words[range], best, to);
    }
  }

 private:
  /// The best way to reach a place in the word.
  struct Path {
    double score = 0;
    uint32_t last_size = 0;  // 0 until the place is reached
    Token last_token = 0;
  };

  void find_best_paths(std::string_view word, std::vector<Path>& best) const {
    best.assign(word.size() + 1, {});
    const auto after = [&](size_t position) { return position + first_character(word.substr(position)).size; };
    for (size_t begin = 0; begin < word.size(); begin = after(begin)) {
      const auto offer = [&](size_t end, Token token, double score) {
        score += best[begin].score;
        if (best[end].last_size == 0 || score > best[end].score) {
          best[end] = {.score = score, .last_size = static_cast<uint32_t>(end - begin), .last_token = token};
        }
      };
      const size_t last = std::min(word.size(), begin + vocabulary_->longest_piece() + 1);
      for (size_t end = begin; end < last;) {
        const bool is_one_character = end == begin;
        end = after(end);
        if (const std::optional<Token> token = vocabulary_->find_piece(word.substr(begin, end - begin))) {
          offer(end, *token, scores_[*token]);
        } else if (is_one_character) {
          offer(end, unknown_, unknown_score_);
        }
      }
    }
  }

  /// Follows the path from its end, so everything is appended backwards and then turned round.
  void append_path(std::string_view word, const std::vector<Path>& best, std::vector<Token>& to) const {
    const auto first = std::ssize(to);
    for (size_t end = word.size(); end > 0; end -= best[end].last_size) {
      const Path& path = best[end];
      const auto before = std::ssize(to);
      if (path.last_token != unknown_) {
        to.push_back(path.last_token);
      } else if (vocabulary_->append_byte_tokens(word.substr(end - path.last_size, path.last_size), to)) {
        std::reverse(to.begin() + before, to.end());
      } else if (before == first || to.back() != unknown_) {
        to.push_back(unknown_);
      }
    }
    std::reverse(to.begin() + first, to.end());
  }

  const Vocabulary* vocabulary_;
  std::vector<float> scores_;
  Token unknown_;
  double unknown_score_ = -unknown_penalty;
};

}  // namespace

std::unique_ptr<WordModel> make_unigram(const WordModelSource& source) {
  if (!source.unknown) fail("a Unigram tokenizer needs an unknown token, but this one has none");
  if (source.vocabulary.longest_piece() > longest_piece_limit) {
    fail("the Unigram tokenizer has a token of {} bytes; the limit is {}", source.vocabulary.longest_piece(),
         longest_piece_limit);
  }
  return std::make_unique<Unigram>(source.vocabulary, read_scores(source.metadata, source.vocabulary), *source.unknown);
}

}  // namespace puna
