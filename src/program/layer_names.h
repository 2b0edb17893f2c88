#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace puna {

/// The layer that a weight's name puts it in. An encoder's blocks go with the decoder's of the same number.
inline std::optional<size_t> block_of(std::string_view name) {
  constexpr std::string_view prefix = "blk.";
  size_t block = 0;
  const size_t start = name.find(prefix);
  if (start == name.npos || std::from_chars(name.begin() + start + prefix.size(), name.end(), block).ec != std::errc())
    return std::nullopt;
  return block;
}

}  // namespace puna
