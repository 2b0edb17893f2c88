#pragma once

#include <optional>
#include <string>

#include "cli/dialogue.h"

namespace puna::cli {

struct ChatLoopOptions {
  bool single_turn = false;
  bool multiline = false;  // a line that ends in a backslash sends the message, instead of continuing it
  bool simple_io = false;
};

/// Answers `first`, and then each message from standard input until it ends. Ctrl-C stops only the reply.
void run_chat_loop(Dialogue& dialogue, const std::optional<std::string>& first, const ChatLoopOptions& options);

}  // namespace puna::cli
