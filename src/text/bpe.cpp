#include <algorithm>
#include <bit>
#include <queue>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "formats/metadata.h"
#include "text/keys.h"
#include "text/unicode.h"
#include "text/word_model.h"

namespace puna {
namespace {

namespace key = tokenizer_key;

constexpr Token no_token = -1;
/// Every rank up to this is exact as a float, the type of scores.
constexpr size_t most_merges = size_t{1} << 24;

struct Merge {
  float cost = 0;  // the cheapest merge is made first
  Token result = no_token;
};

/// The listed merges, by the pair of tokens that each joins.
class MergeTable {
 public:
  MergeTable(const Metadata& metadata, const Vocabulary& vocabulary) {
    const std::vector<std::string>* merges = metadata.find_strings(key::merges);
    if (merges == nullptr) fail("the setting {} is missing", key::merges);
    if (merges->size() > most_merges) fail("the tokenizer has {} merges; the limit is {}", merges->size(), most_merges);
    slots_.resize(std::bit_ceil(merges->size() * 3 / 2 + 2));
    std::string joined;
    for (size_t rank = 0; rank < merges->size(); ++rank) {
      const std::string_view merge = (*merges)[rank];
      const size_t space = merge.find(' ', 1);
      if (space == std::string_view::npos) fail("merge {} should be two tokens, but is {}", rank, quote(merge));
      const auto token = [&](std::string_view spelling) {
        const std::optional<Token> found = vocabulary.find(spelling);
        if (!found) fail("merge {}, {}, needs {}, which is not in the vocabulary", rank, quote(merge), quote(spelling));
        return *found;
      };
      const Token left = token(merge.substr(0, space));
      const Token right = token(merge.substr(space + 1));
      const Token result = token(joined.assign(merge).erase(space, 1));
      if (vocabulary.is_piece(result)) slots_[slot_of(left, right)] = {left, right, {static_cast<float>(rank), result}};
    }
  }

  Merge find(Token left, Token right) const { return slots_[slot_of(left, right)].merge; }

 private:
  struct Slot {
    Token left = no_token;
    Token right = no_token;
    Merge merge;
  };

  size_t slot_of(Token left, Token right) const {
    const uint64_t pair = uint64_t{static_cast<uint32_t>(left)} << 32 | static_cast<uint32_t>(right);
    const size_t mask = slots_.size() - 1;
    size_t slot = (pair * 0x9E3779B97F4A7C15) >> std::countl_zero(uint64_t{mask});
    while (slots_[slot].left != no_token && (slots_[slot].left != left || slots_[slot].right != right)) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  std::vector<Slot> slots_;
};

/// What becomes of a character that is neither a token nor spelled by byte tokens.
enum class Missing : uint8_t { dropped, unknown, fused };

Missing read_missing(const WordModelSource& source) {
  const auto name =
      source.metadata.get<std::string>(key::missing, source.recipe.algorithm == Algorithm::byte_bpe ? "drop" : "fuse");
  if (name == "drop" || !source.unknown) return Missing::dropped;
  if (name == "unknown") return Missing::unknown;
  if (name == "fuse") return Missing::fused;
  fail("the setting {} should be drop, unknown or fuse, but is {}", key::missing, quote(name));
}

/// Joins the cheapest pair of neighbours until none can be joined. A queue keeps that to n log n for a word of any
/// length, which matters because SentencePiece models take the whole text as one word.
class Bpe final : public WordModel {
 public:
  explicit Bpe(const WordModelSource& source)
      : vocabulary_(&source.vocabulary),
        unknown_(source.unknown.value_or(no_token)),
        missing_(read_missing(source)),
        whole_words_(source.recipe.whole_words) {
    if (source.recipe.by_merges) {
      merges_.emplace(source.metadata, source.vocabulary);
    } else if (source.recipe.algorithm == Algorithm::character_bpe) {
      scores_ = read_scores(source.metadata, source.vocabulary);
    }
  }

  void encode(const Pieces& words, std::vector<Token>& to) const override {
    Work work;
    for (const ByteRange& range : words.ranges) {
      work.word = words[range];
      if (const auto whole = whole_words_ ? vocabulary_->find_piece(work.word) : std::nullopt) {
        to.push_back(*whole);
        continue;
      }
      split_characters(work);
      merge_all(work);
      append_tokens(work, to);
    }
  }

 private:
  static constexpr uint32_t none = UINT32_MAX;

  struct Symbol {
    uint32_t begin;  // in the word
    uint32_t end;    // 0 once merged into the symbol before it
    uint32_t previous;
    uint32_t next;
    Token token;
  };

  struct Candidate {
    Merge merge;
    uint32_t left;
    uint32_t end;  // of the right symbol when the pair was seen, which shows whether either has changed since

    bool operator<(const Candidate& other) const {
      return std::tie(merge.cost, left) > std::tie(other.merge.cost, other.left);
    }
  };

  struct Work {
    std::string_view word;
    std::vector<Symbol> symbols;
    std::priority_queue<Candidate> candidates;
  };

  void split_characters(Work& work) const {
    if (work.word.size() >= none) fail("the text has a word of {} bytes; the limit is 4 GiB", work.word.size());
    work.symbols.clear();
    std::vector<Token> bytes;
    for (uint32_t begin = 0, end = 0; begin < work.word.size(); begin = end) {
      end = begin + static_cast<uint32_t>(first_character(work.word.substr(begin)).size);
      const std::string_view character = work.word.substr(begin, end - begin);
      const Token token = vocabulary_->find_piece(character).value_or(no_token);
      // The neighbours of a dropped character can merge.
      if (token == no_token && missing_ == Missing::dropped && !vocabulary_->append_byte_tokens(character, bytes)) {
        continue;
      }
      const auto index = static_cast<uint32_t>(work.symbols.size());
      work.symbols.push_back({begin, end, index == 0 ? none : index - 1, index + 1, token});
    }
    if (!work.symbols.empty()) work.symbols.back().next = none;
  }

  Merge find_merge(std::string_view word, const Symbol& left, const Symbol& right) const {
    if (merges_) return merges_->find(left.token, right.token);
    const std::optional<Token> joined = vocabulary_->find_piece(word.substr(left.begin, right.end - left.begin));
    if (!joined) return {};
    return {.cost = scores_.empty() ? static_cast<float>(*joined) : -scores_[*joined], .result = *joined};
  }

  void consider(Work& work, uint32_t left) const {
    if (left == none || work.symbols[left].next == none) return;
    const Symbol& right = work.symbols[work.symbols[left].next];
    const Merge merge = find_merge(work.word, work.symbols[left], right);
    if (merge.result != no_token) work.candidates.push({merge, left, right.end});
  }

  void merge_all(Work& work) const {
    for (uint32_t left = 0; left < work.symbols.size(); ++left) consider(work, left);
    while (!work.candidates.empty()) {
      const Candidate candidate = work.candidates.top();
      work.candidates.pop();
      Symbol& left = work.symbols[candidate.left];
      if (left.end == 0 || left.next == none || work.symbols[left.next].end != candidate.end) continue;
      Symbol& right = work.symbols[left.next];
      left.token = candidate.merge.result;
      left.end = std::exchange(right.end, 0);
      left.next = right.next;
      if (left.next != none) work.symbols[left.next].previous = candidate.left;
      consider(work, left.previous);
      consider(work, candidate.left);
    }
  }

  void append_tokens(const Work& work, std::vector<Token>& to) const {
    const size_t first = to.size();
    for (const Symbol& symbol : work.symbols) {
      if (symbol.end == 0) continue;
      if (symbol.token != no_token) {
        to.push_back(symbol.token);
      } else if (!vocabulary_->append_byte_tokens(work.word.substr(symbol.begin, symbol.end - symbol.begin), to)) {
        if (missing_ != Missing::fused || to.size() == first || to.back() != unknown_) to.push_back(unknown_);
      }
    }
  }

  const Vocabulary* vocabulary_;
  Token unknown_;
  Missing missing_;
  bool whole_words_;
  // With neither of these, the token with the lowest id is made first.
  std::optional<MergeTable> merges_;
  std::vector<float> scores_;
};

}  // namespace

std::unique_ptr<WordModel> make_bpe(const WordModelSource& source) { return std::make_unique<Bpe>(source); }

}  // namespace puna
