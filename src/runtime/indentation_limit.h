#pragma once

#include <optional>
#include <string>
#include <utility>

namespace puna {

/// Cuts streamed code at the first later line that is indented by fewer spaces or tabs than asked. Blank lines pass.
class IndentationLimit {
 public:
  explicit IndentationLimit(size_t least) : least_(least) {}

  /// Shortens the text, and returns true, when it holds the first character of such a line.
  bool cut(std::string& text) {
    for (size_t index = 0; index < text.size() && least_ > 0; ++index) {
      if (text[index] == '\n') {
        indentation_ = 0;
      } else if (indentation_ && (text[index] == ' ' || text[index] == '\t')) {
        ++*indentation_;
      } else if (indentation_ && text[index] != '\r' && *std::exchange(indentation_, std::nullopt) < least_) {
        text.resize(index);
        return true;
      }
    }
    return false;
  }

 private:
  size_t least_;
  std::optional<size_t> indentation_;  // while a line has held nothing else
};

}  // namespace puna
