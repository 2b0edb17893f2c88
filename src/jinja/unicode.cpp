#include "jinja/unicode.h"

#include <algorithm>
#include <array>

#include <utf8proc.h>

namespace puna::jinja {
namespace {

constexpr size_t longest_character = 4;

bool in_categories(int32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

}  // namespace

Character character_at(std::string_view text, size_t position) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data() + position);
  if (*bytes < 0x80) return {*bytes, 1};
  int32_t code = 0;
  const auto size = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size() - position), &code);
  return size > 0 ? Character{code, static_cast<size_t>(size)} : Character{stray_byte, 1};
}

Character character_before(std::string_view text, size_t position) {
  for (size_t size = 1; size <= std::min(position, longest_character); ++size) {
    const Character character = character_at(text, position - size);
    if (character.code != stray_byte && character.size == size) return character;
  }
  return {stray_byte, 1};
}

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (size_t position = 0; position < text.size(); position += character_at(text, position).size) ++count;
  return count;
}

std::string encode(int32_t code) {
  std::array<uint8_t, longest_character> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data())};
}

std::string change_case(int32_t code, bool to_upper) {
  if (to_upper) return code == U'ß' ? "SS" : encode(utf8proc_toupper(code));
  return code == U'İ' ? "i\u0307" : encode(utf8proc_tolower(code));
}

bool is_space(int32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return code == 0x85 || in_categories(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_letter(int32_t code) { return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
bool is_digit(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_ND; }
bool is_upper(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_LU; }
bool is_lower(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_LL; }
bool is_printable(int32_t code) {
  return code == ' ' || in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

size_t skip_space(std::string_view text, size_t position) {
  while (position < text.size()) {
    const Character character = character_at(text, position);
    if (!is_space(character.code)) break;
    position += character.size;
  }
  return position;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty()) {
    const Character character = character_before(text, text.size());
    if (!is_space(character.code)) break;
    text.remove_suffix(character.size);
  }
  return text;
}

}  // namespace puna::jinja
