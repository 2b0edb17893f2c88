#include "cli/chat_loop.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "cli/line_editor.h"
#include "cli/user_text.h"

namespace puna::cli {
namespace {

constexpr std::string_view commands =
    "/regen       answer the last message again\n"
    "/clear       start a new conversation\n"
    "/read FILE   put a text file before the next message\n"
    "/image FILE  the same for an image\n"
    "/exit        leave, as Ctrl-D does\n"
    "Ctrl-C stops a reply. A line that ends in \\ goes on in the next.\n";

/// The name in "/name" or "/name argument". A message that starts with a path, such as /etc/hosts, has none.
std::string command_name(std::string_view message) {
  const std::string word = lower_case(message.substr(0, message.find(' ')));
  const auto is_letter = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const bool is_command = word.size() > 1 && word[0] == '/' && std::all_of(word.begin() + 1, word.end(), is_letter);
  return is_command && (word.size() == message.size() || word == "/read" || word == "/image") ? word : "";
}

class ChatLoop {
 public:
  ChatLoop(Dialogue& dialogue, const ChatLoopOptions& options)
      : dialogue_(dialogue), options_(options), editor_(!options.simple_io) {}

  /// Nothing at the end of the input.
  std::optional<std::string> read_message() {
    std::string message;
    for (std::string line;;) {
      const LineEditor::Outcome outcome = editor_.read(message.empty() ? "> " : ". ", line);
      if (outcome == LineEditor::Outcome::ended) return message.empty() ? std::nullopt : std::optional(message);
      if (outcome == LineEditor::Outcome::interrupted) {
        if (!is_watched_) return std::nullopt;
        log::info("Ctrl-D or /exit leaves");
        message.clear();
        continue;
      }
      if (message.empty() && !command_name(trim(line)).empty()) return line;
      const bool is_marked = line.ends_with('\\');
      message += line.substr(0, line.size() - (is_marked ? 1 : 0));
      if (is_marked == options_.multiline) return message;
      message += '\n';
    }
  }

  /// Someone at a terminal can put a mistake right, and keeps the conversation. A script must learn of it.
  template <typename Action>
  void attempt(const Action& action) {
    const InterruptScope scope;
    try {
      action(scope.interrupted());
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      if (!is_watched_ || std::ferror(stdout) != 0) throw;
      log::write(log::Level::error, without_controls(error.what()));
    }
    if (is_watched_) std::fputc('\n', stderr);
  }

  void answer(const std::string& message, const std::atomic<bool>& interrupted) {
    dialogue_.answer(std::exchange(attachments_, "") + message, interrupted);
    is_over_ = options_.single_turn;
  }

  void handle(const std::string& message, const std::atomic<bool>& interrupted) {
    const std::string name = command_name(trim(message));
    if (name.empty()) {
      answer(message, interrupted);
    } else if (name == "/regen") {
      dialogue_.answer_again(interrupted);
    } else if (name == "/clear") {
      dialogue_.clear();
      attachments_.clear();
      log::info("starting a new conversation");
    } else if (name == "/read" || name == "/image") {
      attach(name, trim(trim(message).substr(name.size())));
    } else if (name == "/exit" || name == "/quit" || name == "/bye") {
      is_over_ = true;
    } else if (name == "/help") {
      fmt::print(stderr, "{}", commands);
    } else {
      fail("unknown command {}; /help lists them", name);
    }
  }

  bool is_over() const { return is_over_; }

 private:
  void attach(std::string_view command, std::string_view path) {
    // A terminal puts quotes around the name of a file that is dropped on it.
    if (path.size() > 2 && path.front() == path.back() && (path.front() == '\'' || path.front() == '"'))
      path = path.substr(1, path.size() - 2);
    if (path.empty() || path == "-") fail("{} needs the name of a file", command);
    if (command == "/image") {
      dialogue_.attach(read_user_image(path));
    } else {
      attachments_ += read_user_text(path) + "\n\n";
    }
    log::info("{} goes before your next message", quote(path));
  }

  Dialogue& dialogue_;
  ChatLoopOptions options_;
  LineEditor editor_;
  bool is_watched_ = is_terminal(StandardStream::input);
  bool is_over_ = false;
  std::string attachments_;
};

}  // namespace

void run_chat_loop(Dialogue& dialogue, const std::optional<std::string>& first, const ChatLoopOptions& options) {
  const InterruptScope between_replies_too;
  ChatLoop loop(dialogue, options);
  if (first) loop.attempt([&](const auto& interrupted) { loop.answer(*first, interrupted); });
  while (!loop.is_over()) {
    const std::optional<std::string> message = loop.read_message();
    if (!message) return;
    if (!trim(*message).empty()) loop.attempt([&](const auto& interrupted) { loop.handle(*message, interrupted); });
  }
}

}  // namespace puna::cli
