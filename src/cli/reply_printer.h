#pragma once

#include <string>
#include <string_view>

#include "runtime/generation.h"

namespace puna::cli {

/// Writes one reply to standard output as it comes. On a terminal, it shows how far a long prompt has been read, and
/// keeps the model's text from driving the terminal.
class ReplyPrinter {
 public:
  ReplyPrinter();

  void print(std::string_view text);
  void show(const ReplyEvent& event);
  /// Ends the line, and says why the reply stopped where that is not plain.
  void finish(const ReplySummary& summary);

 private:
  void clear_progress();

  bool on_terminal_;
  bool may_show_progress_;
  bool shows_progress_ = false;
  bool is_in_line_ = false;
};

}  // namespace puna::cli
