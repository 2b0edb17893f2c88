#include "speech/words.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/strings.h"
#include "base/terminal.h"
#include "text/text_stream.h"
#include "text/unicode.h"

namespace puna::speech {
namespace {

/// The consonants of Thai, Lao, Tibetan, Myanmar and Khmer; kana; and Chinese characters.
bool is_written_without_spaces(char32_t code) {
  constexpr auto ranges = std::to_array<std::pair<char32_t, char32_t>>({{0x0E01, 0x0E2E},
                                                                        {0x0E81, 0x0EAE},
                                                                        {0x0F40, 0x0F6C},
                                                                        {0x1000, 0x102A},
                                                                        {0x1780, 0x17B3},
                                                                        {0x3041, 0x30FA},
                                                                        {0x3400, 0x9FFF},
                                                                        {0x20000, 0x3FFFF}});
  return std::ranges::any_of(ranges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

bool has_letters(std::string_view text) {
  for (; !text.empty(); text.remove_prefix(first_character(text).size)) {
    if (is_word_character(first_character(text).code)) return true;
  }
  return false;
}

void add_piece(Piece piece, std::vector<Word>& words) {
  std::ranges::replace_if(
      piece.text, [](char letter) { return letter == '\n' || letter == '\r' || letter == '\t'; }, ' ');
  piece.text = without_controls(piece.text);
  const bool is_spoken = has_letters(piece.text);
  const bool is_apart =
      piece.text.starts_with(' ') || (is_spoken && is_written_without_spaces(first_character(piece.text).code));
  if (words.empty() || (is_apart && !trim(words.back().text()).empty())) words.emplace_back();
  // A mark of punctuation is aligned with the pause that follows it.
  if (!is_spoken && !words.back().pieces.empty()) piece.time = {words.back().time().end, words.back().time().end};
  words.back().pieces.push_back(std::move(piece));
}

}  // namespace

std::string Word::text() const {
  std::string all;
  for (const Piece& piece : pieces) all += piece.text;
  return all;
}

float Word::probability() const {
  float sum = 0;
  for (const Piece& piece : pieces) sum += piece.probability;
  return sum / static_cast<float>(pieces.size());
}

std::string Segment::text() const {
  std::string all;
  for (const Word& word : words) all += word.text();
  return all;
}

std::vector<Word> group_into_words(std::span<const HeardToken> tokens, const Tokenizer& tokenizer) {
  std::vector<Word> words;
  TextStream stream(tokenizer, {.continuation = true});
  Piece piece;
  for (const HeardToken& heard : tokens) {
    if (piece.tokens.empty()) piece = {.probability = heard.probability, .time = heard.time};
    piece.tokens.push_back(heard.token);
    piece.time.end = heard.time.end;
    piece.text += stream.push(heard.token);
    if (&heard == &tokens.back()) piece.text += stream.finish();
    if (!stream.is_holding()) add_piece(std::exchange(piece, {}), words);
  }
  return words;
}

size_t count_characters(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

}  // namespace puna::speech
