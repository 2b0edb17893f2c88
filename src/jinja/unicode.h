#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

/// Characters as Python's str sees them.
namespace puna::jinja {

/// A byte that is not UTF-8 is one character with this code, and is always copied as it is.
constexpr int32_t stray_byte = -1;

struct Character {
  int32_t code = 0;
  size_t size = 0;
};

Character character_at(std::string_view text, size_t position);
/// The character that ends at `position`.
Character character_before(std::string_view text, size_t position);
size_t count_characters(std::string_view text);
std::string encode(int32_t code);
/// `code` must not be a stray byte.
std::string change_case(int32_t code, bool to_upper);

bool is_space(int32_t code);
bool is_letter(int32_t code);
bool is_digit(int32_t code);
bool is_upper(int32_t code);
bool is_lower(int32_t code);
bool is_printable(int32_t code);

/// The first position from `position` on that is not white space.
size_t skip_space(std::string_view text, size_t position);
std::string_view without_trailing_space(std::string_view text);

}  // namespace puna::jinja
