#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace puna {

/// U+2581, with which SentencePiece spells a space.
inline constexpr std::string_view space_mark = "▁";
inline constexpr std::string_view replacement_character = "\uFFFD";

struct Character {
  char32_t code = 0xFFFD;
  size_t size = 0;  // in bytes; if not valid, those that one U+FFFD replaces
  bool valid = false;
  bool cut_off = false;  // the text ends inside what could still become a character
};

/// The first character of a text that is not empty.
Character first_character(std::string_view text);
/// The last character of a text that is not empty.
Character last_character(std::string_view text);
/// How many bytes at the start are valid UTF-8.
size_t valid_utf8_size(std::string_view text);
inline bool is_valid_utf8(std::string_view text) { return valid_utf8_size(text) == text.size(); }
/// The text with U+FFFD for whatever is not a character.
std::string to_valid_utf8(std::string_view text);

bool is_white_space(char32_t code);
/// A letter, mark, digit or connector.
bool is_word_character(char32_t code);

struct NormalForm {
  bool composed = false;
  bool compatible = false;
};

/// These take valid UTF-8.
void append_normalized(std::string_view text, NormalForm form, std::string& to);
void append_lower_case(std::string_view text, std::string& to);

/// Spells each byte as one printable character, as GPT-2's vocabulary does.
void append_byte_spelling(std::string_view bytes, std::string& to);
/// The reverse. A spelling with any other character stands for itself.
void append_spelled_bytes(std::string_view spelling, std::string& to);

}  // namespace puna
