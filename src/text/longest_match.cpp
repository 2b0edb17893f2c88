// RWKV's tokenizer: the longest token at each place, over bytes.
#include <algorithm>
#include <charconv>

#include "text/word_model.h"

namespace puna {
namespace {

class LongestMatch final : public WordModel {
 public:
  LongestMatch(const Vocabulary& vocabulary, std::optional<Token> unknown) : unknown_(unknown) {
    for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) {
      if (!vocabulary.is_piece(token)) continue;
      append_unescaped(vocabulary.spelling(token), entries_.emplace_back(Entry{.token = token}).bytes);
    }
    std::ranges::stable_sort(entries_, {}, &Entry::bytes);
  }

  void encode(const Pieces& words, std::vector<Token>& to) const override {
    for (const ByteRange& range : words.ranges) {
      for (std::string_view rest = words[range]; !rest.empty();) {
        const Entry* entry = find_longest(rest);
        if (const std::optional<Token> token = entry != nullptr ? entry->token : unknown_) to.push_back(*token);
        rest.remove_prefix(entry != nullptr ? entry->bytes.size() : 1);
      }
    }
  }

 private:
  struct Entry {
    std::string bytes;
    Token token;
  };

  /// Each byte narrows the entries that start with the text so far, of which the first may be all of it.
  const Entry* find_longest(std::string_view text) const {
    const Entry* longest = nullptr;
    std::ranges::subrange candidates(entries_);
    for (size_t size = 0; size < text.size() && !candidates.empty(); ++size) {
      const auto next_byte = [size](const Entry& entry) {
        return size < entry.bytes.size() ? int{static_cast<uint8_t>(entry.bytes[size])} : -1;
      };
      candidates = std::ranges::equal_range(candidates, int{static_cast<uint8_t>(text[size])}, {}, next_byte);
      if (!candidates.empty() && candidates.front().bytes.size() == size + 1) longest = &candidates.front();
    }
    return longest;
  }

  std::vector<Entry> entries_;  // by their bytes
  std::optional<Token> unknown_;
};

}  // namespace

void append_unescaped(std::string_view spelling, std::string& to) {
  for (size_t place = 0; place < spelling.size(); ++place) {
    char byte = spelling[place];
    if (byte == '\\' && place + 1 < spelling.size()) {
      const char letter = spelling[++place];
      byte = letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter == 't' ? '\t' : letter;
      if (uint8_t code = 0; letter == 'x' && place + 2 < spelling.size()) {
        std::from_chars(spelling.data() + place + 1, spelling.data() + place + 3, code, 16);
        byte = static_cast<char>(code);
        place += 2;
      }
    }
    to += byte;
  }
}

std::unique_ptr<WordModel> make_longest_match(const WordModelSource& source) {
  return std::make_unique<LongestMatch>(source.vocabulary, source.unknown);
}

}  // namespace puna
