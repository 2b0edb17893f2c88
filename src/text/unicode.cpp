#include "text/unicode.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include <utf8proc.h>

namespace puna {
namespace {

bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

void append_character(int32_t code, std::string& to) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  to.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

template <typename Action>
void for_each_character(std::string_view text, Action action) {
  while (!text.empty()) {
    const Character character = first_character(text);
    action(static_cast<int32_t>(character.code));
    text.remove_prefix(character.size);
  }
}

/// utf8proc's own ordering of combining marks takes quadratic time on a long run of them.
void order_marks(std::vector<int32_t>& codes) {
  const auto mark_class = [](int32_t code) { return utf8proc_get_property(code)->combining_class; };
  for (auto begin = codes.begin(); begin != codes.end();) {
    const auto end = std::ranges::find(begin, codes.end(), 0, mark_class);
    if (end - begin > 1) std::ranges::stable_sort(begin, end, {}, mark_class);
    begin = end == begin ? end + 1 : end;
  }
}

struct ByteAlphabet {
  std::array<int16_t, 256> code_of_byte{};
  std::array<int16_t, 256 + 68> byte_of_code{};  // -1 where the character spells no byte
};

/// Printable Latin-1 characters stand for themselves, and the other 68 bytes follow U+00FF in order.
constexpr ByteAlphabet byte_alphabet = [] {
  ByteAlphabet alphabet;
  alphabet.byte_of_code.fill(-1);
  int16_t next = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int16_t code = printable ? byte : next++;
    alphabet.code_of_byte[byte] = code;
    alphabet.byte_of_code[code] = byte;
  }
  return alphabet;
}();

}  // namespace

Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {.code = lead, .size = 1, .valid = true};
  if (lead < 0xC2 || lead > 0xF4) return {.size = 1};
  const size_t size = 2 + size_t{lead >= 0xE0} + size_t{lead >= 0xF0};
  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  uint8_t least = 0x80;
  uint8_t most = 0xBF;
  if (lead == 0xE0) least = 0xA0;
  if (lead == 0xF0) least = 0x90;
  if (lead == 0xED) most = 0x9F;
  if (lead == 0xF4) most = 0x8F;
  char32_t code = lead & (0x7FU >> size);
  for (size_t index = 1; index < size; ++index, least = 0x80, most = 0xBF) {
    if (index == text.size()) return {.size = index, .cut_off = true};
    const auto byte = static_cast<uint8_t>(text[index]);
    if (byte < least || byte > most) return {.size = index};
    code = code << 6 | (byte & 0x3FU);
  }
  return {.code = code, .size = size, .valid = true};
}

Character last_character(std::string_view text) {
  size_t size = 1;
  while (size < 4 && size < text.size() && is_continuation(text[text.size() - size])) ++size;
  const Character character = first_character(text.substr(text.size() - size));
  return character.size == size ? character : Character{.size = 1};
}

size_t valid_utf8_size(std::string_view text) {
  size_t size = 0;
  while (size < text.size()) {
    const Character character = first_character(text.substr(size));
    if (!character.valid) break;
    size += character.size;
  }
  return size;
}

std::string to_valid_utf8(std::string_view text) {
  std::string valid;
  for_each_character(text, [&](int32_t code) { append_character(code, valid); });
  return valid;
}

bool is_white_space(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_word_character(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC;
}

void append_normalized(std::string_view text, NormalForm form, std::string& to) {
  if (std::ranges::all_of(text, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; })) {
    to += text;
    return;
  }
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (form.composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                     (form.compatible ? UTF8PROC_COMPAT : 0));
  std::vector<int32_t> codes;
  std::array<int32_t, 32> parts{};  // Unicode's longest decomposition has 18
  for_each_character(text, [&](int32_t code) {
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  });
  order_marks(codes);
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
  for (const int32_t code : codes) append_character(code, to);
}

void append_lower_case(std::string_view text, std::string& to) {
  for_each_character(text, [&](int32_t code) {
    append_character(utf8proc_tolower(code), to);
    if (code == U'İ') append_character(0x307, to);  // the only letter that becomes two: it keeps its dot
  });
}

void append_byte_spelling(std::string_view bytes, std::string& to) {
  for (const char byte : bytes) {
    const int16_t code = byte_alphabet.code_of_byte[static_cast<uint8_t>(byte)];
    if (code < 0x80) {
      to += byte;
    } else {
      append_character(code, to);
    }
  }
}

void append_spelled_bytes(std::string_view spelling, std::string& to) {
  const size_t start = to.size();
  for (std::string_view rest = spelling; !rest.empty();) {
    const Character character = first_character(rest);
    if (character.code >= byte_alphabet.byte_of_code.size() || byte_alphabet.byte_of_code[character.code] < 0) {
      to.replace(start, std::string::npos, spelling);
      return;
    }
    to += static_cast<char>(byte_alphabet.byte_of_code[character.code]);
    rest.remove_prefix(character.size);
  }
}

}  // namespace puna
