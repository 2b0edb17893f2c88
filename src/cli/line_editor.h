#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <histedit.h>

namespace puna::cli {

/// Reads what a user types, with editing and a history that is never written to disk. It draws on standard error.
/// From a pipe it reads plain lines.
class LineEditor {
 public:
  enum class Outcome : uint8_t { line, interrupted, ended };

  explicit LineEditor(bool with_editing);

  /// `line` gets no line ending, but text that was pasted keeps those within it.
  Outcome read(std::string_view prompt, std::string& line);

 private:
  std::unique_ptr<History, void (*)(History*)> history_;
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_;
  std::string prompt_;
  bool marks_pastes_;
};

}  // namespace puna::cli
