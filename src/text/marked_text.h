#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace puna {

struct ByteRange {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const ByteRange&) const = default;
};

/// A prompt that remembers which of its bytes came from a user or a tool. No control token matches in them.
struct MarkedText {
  std::string text;
  std::vector<ByteRange> literal;  // sorted, apart from each other and not empty

  bool operator==(const MarkedText&) const = default;
};

}  // namespace puna
