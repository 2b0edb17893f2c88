#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace puna {

class Metadata;

/// Numbered as in GGUF.
enum class TokenType : uint8_t { undefined, normal, unknown, control, user_defined, unused, byte };

inline constexpr size_t most_tokens = size_t{1} << 22;

/// The byte that a spelling such as <0x0A> stands for.
std::optional<uint8_t> parse_byte_token(std::string_view spelling);

/// Many short strings in one allocation.
class StringList {
 public:
  /// The next string is whatever is appended to this before `close`.
  std::string& open() { return text_; }
  void close();
  std::string_view operator[](size_t index) const {
    return {text_.data() + ends_[index], size_t{ends_[index + 1] - ends_[index]}};
  }

 private:
  std::string text_;
  std::vector<uint32_t> ends_ = {0};
};

/// The tokens as the file spells them, with their types, found by spelling.
class Vocabulary {
 public:
  explicit Vocabulary(const Metadata& metadata);

  size_t size() const { return types_.size(); }
  std::string_view spelling(Token token) const { return spellings_[token]; }
  TokenType type(Token token) const { return types_[token]; }
  bool is_control(Token token) const { return type(token) == TokenType::control || type(token) == TokenType::unknown; }
  /// Whether a word may be made of this token. A control token is never reached from plain text.
  bool is_piece(Token token) const {
    return type(token) == TokenType::normal || type(token) == TokenType::user_defined;
  }
  void make_control(Token token) { types_[token] = TokenType::control; }

  std::optional<Token> find(std::string_view spelling) const {
    const Token token = slots_[slot_of(spelling)];
    return token < 0 ? std::nullopt : std::optional(token);
  }
  std::optional<Token> find_piece(std::string_view spelling) const {
    const std::optional<Token> token = find(spelling);
    return token && is_piece(*token) ? token : std::nullopt;
  }
  /// The size in bytes of the longest normal token.
  size_t longest_piece() const { return longest_piece_; }

  /// Appends a <0xNN> token for each byte. Appends nothing and returns false if one is missing.
  bool append_byte_tokens(std::string_view bytes, std::vector<Token>& to) const;
  /// Fails, naming the setting that the id came from, unless it is a token.
  Token checked(int64_t id, std::string_view setting) const;

 private:
  void add(const std::string& spelling, int64_t type);
  size_t slot_of(std::string_view spelling) const;

  StringList spellings_;
  std::vector<TokenType> types_;
  std::vector<Token> slots_;  // open addressing; a power of two, at most half full, -1 where free
  std::array<std::optional<Token>, 256> byte_tokens_;
  size_t longest_piece_ = 0;
};

/// A score for each token. Fails when there are too few, or one is not a number.
std::vector<float> read_scores(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace puna
