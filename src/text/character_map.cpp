#include "text/character_map.h"

#include <cstring>

#include <utf8proc.h>

#include "base/error.h"
#include "base/strings.h"
#include "text/unicode.h"

namespace puna {
namespace {

// The fields of a unit in the darts-clone layout.
constexpr uint32_t value_flag = 1U << 31;
uint32_t label(uint32_t unit) { return unit & (value_flag | 0xFF); }
uint32_t offset(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }
bool has_value(uint32_t unit) { return (unit & 0x100) != 0; }

}  // namespace

CharacterMap::CharacterMap(std::string_view bytes) {
  if (bytes.empty()) return;
  uint32_t trie_size = 0;
  if (bytes.size() >= sizeof(trie_size)) std::memcpy(&trie_size, bytes.data(), sizeof(trie_size));
  if (trie_size == 0 || trie_size % sizeof(uint32_t) != 0 || trie_size > bytes.size() - sizeof(trie_size)) {
    fail("the tokenizer's character map has {} bytes, but declares a table of {}", bytes.size(), trie_size);
  }
  units_.resize(trie_size / sizeof(uint32_t));
  std::memcpy(units_.data(), bytes.data() + sizeof(trie_size), trie_size);
  replacements_ = bytes.substr(sizeof(trie_size) + trie_size);
  for (const std::string_view replacement : split(replacements_, '\0')) {
    if (replacement.size() > longest_replacement || !is_valid_utf8(replacement)) {
      fail("the tokenizer's character map should give UTF-8 of at most {} bytes, but has {}", longest_replacement,
           quote(replacement));
    }
  }
}

std::optional<std::string_view> CharacterMap::find(std::string_view text) const {
  if (units_.empty()) return std::nullopt;
  size_t position = offset(units_[0]);
  for (const char character : text) {
    const auto byte = static_cast<uint8_t>(character);
    position ^= byte;
    if (byte == 0 || position >= units_.size() || label(units_[position]) != byte) break;
    const uint32_t unit = units_[position];
    position ^= offset(unit);
    if (!has_value(unit)) continue;
    const size_t start = position < units_.size() ? units_[position] & ~value_flag : replacements_.size();
    if (start >= replacements_.size() || !is_valid_utf8(&replacements_[start])) {
      fail("the tokenizer's character map is corrupt at the entry for {}", quote(text));
    }
    return &replacements_[start];
  }
  return std::nullopt;
}

void CharacterMap::append_grapheme(std::string_view grapheme, std::string& to) const {
  constexpr size_t longest_mapped_whole = 5;
  if (const auto whole = grapheme.size() <= longest_mapped_whole ? find(grapheme) : std::nullopt) {
    to += *whole;
    return;
  }
  while (!grapheme.empty()) {
    const std::string_view character = grapheme.substr(0, first_character(grapheme).size);
    to += find(character).value_or(character);
    grapheme.remove_prefix(character.size());
  }
}

void CharacterMap::append_mapped(std::string_view text, std::string& to) const {
  size_t begin = 0;
  int32_t previous = 0;
  int32_t state = 0;
  for (size_t position = 0; position < text.size();) {
    const Character character = first_character(text.substr(position));
    const auto code = static_cast<int32_t>(character.code);
    if (position > 0 && utf8proc_grapheme_break_stateful(previous, code, &state)) {
      append_grapheme(text.substr(begin, position - begin), to);
      begin = position;
    }
    previous = code;
    position += character.size;
  }
  append_grapheme(text.substr(begin), to);
}

}  // namespace puna
