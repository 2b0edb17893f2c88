#include "text/tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "text/added_tokens.h"
#include "text/special_tokens.h"
#include "text/unicode.h"
#include "text/word_model.h"

namespace puna {
namespace {

void append_unmarked(std::string_view spelling, std::string& to) {
  for (size_t mark = 0; (mark = spelling.find(space_mark)) != std::string_view::npos;) {
    to.append(spelling, 0, mark) += ' ';
    spelling.remove_prefix(mark + space_mark.size());
  }
  to += spelling;
}

void append_token_bytes(const Vocabulary& vocabulary, Algorithm algorithm, Token token, std::string& to) {
  const std::string_view spelling = vocabulary.spelling(token);
  const TokenType type = vocabulary.type(token);
  if (type == TokenType::unused) return;
  if (type == TokenType::byte) {
    to += static_cast<char>(parse_byte_token(spelling).value_or(0));
  } else if (vocabulary.is_control(token) || (algorithm == Algorithm::byte_bpe && type == TokenType::user_defined)) {
    to += spelling;
  } else if (algorithm == Algorithm::byte_bpe) {
    append_spelled_bytes(spelling, to);
  } else if (algorithm == Algorithm::longest_match) {
    append_unescaped(spelling, to);
  } else {
    append_unmarked(spelling, to);
  }
}

std::unique_ptr<WordModel> make_word_model(const WordModelSource& source) {
  if (source.recipe.algorithm == Algorithm::word_piece) return make_word_piece(source);
  if (source.recipe.algorithm == Algorithm::longest_match) return make_longest_match(source);
  return source.recipe.algorithm == Algorithm::unigram ? make_unigram(source) : make_bpe(source);
}

/// Calls `encode_between` for the text around the added tokens, and appends those in their places.
template <typename Encode>
void encode_around(const AddedTokenFinder& finder, std::string_view text, std::span<const ByteRange> literal,
                   Start start, std::vector<Token>& to, Encode encode_between) {
  size_t done = 0;
  for (const auto& [range, token] : finder.find_all(text, literal)) {
    if (range.begin > done) encode_between(text.substr(done, range.begin - done), start);
    to.push_back(token);
    done = range.end;
    start = Start::after_break;
  }
  if (done < text.size()) encode_between(text.substr(done), start);
}

}  // namespace

struct Tokenizer::Parts {
  Parts(const Metadata& metadata, const Recipe& recipe)
      : algorithm(recipe.algorithm),
        adds_space(recipe.adds_space),
        vocabulary(metadata),
        special(read_special_tokens(metadata, recipe, vocabulary)),
        pair_template(read_pair_template(metadata, recipe, vocabulary, special)),
        normalizer(recipe.normalizer, recipe.character_map),
        pre_tokenizer(recipe.pre_tokenizer, {}),
        model(make_word_model({metadata, recipe, vocabulary, special.unknown})) {
    for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) {
      append_token_bytes(vocabulary, algorithm, token, bytes.open());
      bytes.close();
    }
    sort_added_tokens(read_added_tokens(metadata, vocabulary));
  }

  /// Control tokens are always looked for in the text as given, since only there is it known who wrote each byte.
  void sort_added_tokens(std::vector<AddedToken> tokens) {
    std::vector<AddedToken> as_given;
    std::vector<AddedToken> normalized;
    for (AddedToken& token : tokens) {
      if (!token.is_control && (token.rules & AddedToken::normalized) != 0) {
        token.spelling = normalizer.apply(to_valid_utf8(token.spelling), Start::of_text).text;
        normalized.push_back(std::move(token));
      } else {
        as_given.push_back(std::move(token));
      }
    }
    added = AddedTokenFinder(std::move(as_given));
    added_after_normalizing = AddedTokenFinder(std::move(normalized));
  }

  void encode_valid(std::string_view text, Start start, std::vector<Token>& to) const {
    encode_around(
        added_after_normalizing, normalizer.apply(text, start).text, {}, start, to,
        [&](std::string_view part, Start its_start) { model->encode(pre_tokenizer.apply(part, its_start), to); });
  }

  /// A model that can spell any byte gets the bytes that are not UTF-8 as they are, so that decoding restores them.
  void encode_plain(std::string_view text, Start start, std::vector<Token>& to) const {
    if (algorithm == Algorithm::word_piece || algorithm == Algorithm::unigram) {
      encode_valid(to_valid_utf8(text), start, to);
      return;
    }
    for (size_t size = 0; !text.empty(); text.remove_prefix(size), start = Start::inside_word) {
      size = valid_utf8_size(text);
      if (size > 0) {
        encode_valid(text.substr(0, size), start, to);
      } else {
        size = first_character(text).size;
        encode_invalid(text.substr(0, size), start, to);
      }
    }
  }

  void encode_invalid(std::string_view invalid, Start start, std::vector<Token>& to) const {
    std::string word;
    if (algorithm == Algorithm::byte_bpe) {
      append_byte_spelling(invalid, word);
    } else {
      word.append(adds_space && start != Start::inside_word ? space_mark : "").append(invalid);
    }
    model->encode(Pieces(word, start), to);
  }

  std::vector<Token> encode(std::string_view text, std::span<const ByteRange> literal, EncodeOptions options) const {
    const ByteRange everything{.begin = 0, .end = text.size()};
    std::vector<Token> tokens;
    if (options.add_special) tokens = special.prefix;
    encode_around(added, text, options.parse_special ? literal : std::span(&everything, 1), Start::of_text, tokens,
                  [&](std::string_view part, Start start) { encode_plain(part, start, tokens); });
    if (options.add_special) tokens.insert(tokens.end(), special.suffix.begin(), special.suffix.end());
    return tokens;
  }

  Token checked(Token token) const {
    if (token < 0 || static_cast<size_t>(token) >= vocabulary.size()) {
      fail("token {} is out of range: the vocabulary has {} tokens", token, vocabulary.size());
    }
    return token;
  }

  Algorithm algorithm;
  bool adds_space;
  Vocabulary vocabulary;
  SpecialTokens special;
  std::vector<PairItem> pair_template;
  Steps normalizer;
  Steps pre_tokenizer;
  std::unique_ptr<WordModel> model;
  StringList bytes;
  AddedTokenFinder added;
  AddedTokenFinder added_after_normalizing;
};

Tokenizer::Tokenizer(const Metadata& metadata) : parts_(std::make_unique<Parts>(metadata, read_recipe(metadata))) {}
Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::vector<Token> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  return parts_->encode(text, {}, options);
}

std::vector<Token> Tokenizer::encode(const MarkedText& text, EncodeOptions options) const {
  return parts_->encode(text.text, text.literal, options);
}

TokenPair Tokenizer::encode_pair(std::string_view first, std::string_view second) const {
  TokenPair pair;
  for (const PairItem& item : parts_->pair_template) {
    const std::vector<Token> tokens =
        item.token >= 0 ? std::vector{item.token} : encode(item.token == PairItem::first_text ? first : second);
    pair.tokens.insert(pair.tokens.end(), tokens.begin(), tokens.end());
    pair.segments.resize(pair.tokens.size(), item.segment);
  }
  return pair;
}

std::string_view Tokenizer::bytes(Token token) const { return parts_->bytes[parts_->checked(token)]; }

std::string Tokenizer::decode(std::span<const Token> tokens, DecodeOptions options) const {
  std::string text;
  for (const Token token : tokens) {
    if (options.show_special || !is_control(token)) text += bytes(token);
  }
  if (!options.continuation && adds_leading_space() && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

size_t Tokenizer::size() const { return parts_->vocabulary.size(); }
const SpecialTokens& Tokenizer::special() const { return parts_->special; }
bool Tokenizer::is_control(Token token) const { return parts_->vocabulary.is_control(parts_->checked(token)); }
bool Tokenizer::ends_generation(Token token) const { return std::ranges::binary_search(special().ending, token); }
bool Tokenizer::adds_leading_space() const { return parts_->adds_space; }

}  // namespace puna
