#pragma once

#include <bit>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grammar/characters.h"

namespace puna {
class Tokenizer;
}

namespace puna::grammar {

/// A bit for each token.
class TokenMask {
 public:
  explicit TokenMask(size_t tokens = 0) : words_((tokens + 63) / 64) {}

  void set(Token token) { words_[token / 64] |= uint64_t{1} << token % 64; }
  void reset(Token token) { words_[token / 64] &= ~(uint64_t{1} << token % 64); }
  bool has(Token token) const { return (words_[token / 64] >> token % 64 & 1) != 0; }
  bool operator==(const TokenMask&) const = default;

  /// In ascending order.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (size_t index = 0; index < words_.size(); ++index) {
      for (uint64_t word = words_[index]; word != 0; word &= word - 1)
        visit(static_cast<Token>(64 * index + std::countr_zero(word)));
    }
  }

 private:
  std::vector<uint64_t> words_;
};

/// Tokens by their bytes, laid out in the order of a walk that goes deep first.
class TokenTrie {
 public:
  struct Entry {
    std::string_view bytes;
    Token token = 0;
    uint8_t length = 0;  // what `mark` compares with `known_length`
  };

  TokenTrie() = default;
  explicit TokenTrie(std::vector<Entry> entries);

  /// Sets the tokens that may follow the state. Those of up to `known_length` may be left out.
  void mark(Automaton& automaton, Language state, size_t known_length, TokenMask& mask) const;
  /// The longest token that the text starts with, and its size; or a size of 0.
  std::pair<size_t, Token> find_longest(std::string_view text) const;

 private:
  struct Node {
    uint32_t next = 0;  // the first node that is not below it
    Token token = -1;
    uint16_t depth = 0;  // of its parent
    uint8_t byte = 0;
    uint8_t longest = 0;  // of the tokens at and below it
  };

  std::vector<Node> nodes_;
  std::vector<std::pair<Token, Token>> twins_;  // a token in a node, and another with its bytes
  size_t depth_ = 0;
};

/// A vocabulary, arranged for masks. Any number of threads may use it.
///
/// Most tokens are plain text, which a state inside a string takes without exception. Those are kept apart, with a
/// ready mask for each length, so such a state has only the others to try.
class TokenIndex {
 public:
  struct Spelling {
    std::string bytes;
    bool is_control = false;
    bool is_ending = false;
  };

  static constexpr size_t longest_plain = 24;  // in characters
  static CharacterSet plain_characters();

  explicit TokenIndex(std::vector<Spelling> tokens);
  /// Of the first `size` tokens.
  TokenIndex(const Tokenizer& tokenizer, size_t size);
  TokenIndex(const TokenIndex&) = delete;
  TokenIndex& operator=(const TokenIndex&) = delete;

  size_t size() const { return bytes_.size(); }
  /// What a grammar sees of a token.
  std::string_view bytes(Token token) const { return bytes_[token]; }
  bool is_control(Token token) const { return bytes(token).starts_with(static_cast<char>(control_mark)); }
  std::optional<Token> find(std::string_view spelling) const;
  /// The control tokens, with their spellings.
  std::span<const std::pair<std::string, Token>> controls() const { return controls_; }
  std::span<const Token> endings() const { return endings_; }
  /// Longest tokens first, as far as any matches. A model mostly writes the same.
  std::vector<Token> split(std::string_view text) const;

  const TokenTrie& plain() const { return plain_; }
  const TokenTrie& others() const { return others_; }
  const TokenMask& plain_up_to(size_t length) const { return plain_masks_[length]; }
  const TokenMask& all() const { return all_; }

 private:
  std::pair<size_t, Token> find_longest(std::string_view text) const;

  std::vector<std::string> bytes_;
  std::vector<std::pair<std::string, Token>> controls_;
  std::vector<Token> endings_;
  TokenTrie plain_;
  TokenTrie others_;
  std::vector<TokenMask> plain_masks_;
  TokenMask all_;
};

}  // namespace puna::grammar
