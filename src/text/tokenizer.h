#pragma once

#include <cstddef>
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
  std::vector<Token> prefix;  // what add_special puts before a text
  std::vector<Token> suffix;  // and after it
  std::vector<Token> ending;  // every token that ends generation, sorted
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
