#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "text/marked_text.h"

namespace puna {

class Metadata;

struct EncodeOptions {
  bool add_special = false;    // put the model's start and end tokens around the text
  bool parse_special = false;  // read the spelling of a control token, such as <|im_end|>, as that token
};

struct DecodeOptions {
  bool show_special = false;  // spell out control tokens instead of dropping them
  bool continuation = false;  // the tokens follow other text, so a leading space belongs to the result
};

/// The tokens that have a role. Each is empty where the model has none.
struct SpecialTokens {
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::optional<Token> end_of_turn;
  std::optional<Token> end_of_message;
  std::optional<Token> unknown;
  std::optional<Token> separator;
  std::optional<Token> padding;
  std::optional<Token> mask;
  // For filling in the middle of a file.
  std::optional<Token> fill_prefix;
  std::optional<Token> fill_suffix;
  std::optional<Token> fill_middle;
  std::optional<Token> fill_padding;
  std::optional<Token> fill_repository;
  std::optional<Token> fill_file_separator;
  std::vector<Token> prefix;      // what add_special puts before a text
  std::vector<Token> suffix;      // and after it
  std::vector<Token> ending;      // every token that ends generation, sorted
  std::vector<Token> suppressed;  // what the model must not write, such as the place of an image
};

/// Two texts as one input, as a reranker takes them.
struct TokenPair {
  std::vector<Token> tokens;
  std::vector<int32_t> segments;  // for each token, its row of the model's token-type embedding
};

/// Text to tokens and back. All methods may be called from several threads at once.
class Tokenizer {
 public:
  /// Reads the tokenizer.* keys and keeps no reference to them. Fails on a corrupt or unsupported vocabulary.
  explicit Tokenizer(const Metadata& metadata);
  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  /// Takes any bytes, valid UTF-8 or not.
  std::vector<Token> encode(std::string_view text, EncodeOptions options = {}) const;
  /// No control token matches in, or overlapping, the literal ranges.
  std::vector<Token> encode(const MarkedText& text, EncodeOptions options = {}) const;
  /// Both texts, whole and with no control token parsed, among the model's start, separator and end tokens.
  TokenPair encode_pair(std::string_view first, std::string_view second) const;

  /// What a token adds to a text, which may be part of a character; for a control token, its spelling.
  /// Fails when the token is out of range.
  std::string_view bytes(Token token) const;
  /// The tokens' bytes, joined. They need not be valid UTF-8; a TextStream gives text that is.
  std::string decode(std::span<const Token> tokens, DecodeOptions options = {}) const;

  size_t size() const;
  const SpecialTokens& special() const;
  bool is_control(Token token) const;
  bool ends_generation(Token token) const;
  /// Whether encoding puts a space before the text, which decoding then takes away.
  bool adds_leading_space() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace puna
