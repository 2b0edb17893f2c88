#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace puna {

/// SentencePiece's precompiled normalization rules: a double-array trie whose values point at replacements.
class CharacterMap {
 public:
  static constexpr size_t longest_replacement = 64;

  /// With no bytes, the map changes nothing.
  explicit CharacterMap(std::string_view bytes = {});

  /// Takes valid UTF-8. Works by grapheme, as the `tokenizers` package does.
  void append_mapped(std::string_view text, std::string& to) const;

 private:
  /// The replacement for the shortest start of the text that has one.
  std::optional<std::string_view> find(std::string_view text) const;
  void append_grapheme(std::string_view grapheme, std::string& to) const;

  std::vector<uint32_t> units_;
  std::string replacements_;  // each ends in a zero byte
};

}  // namespace puna
