#include "cli/reply_printer.h"

#include <cstdio>
#include <utility>

#include "base/log.h"
#include "base/terminal.h"

namespace puna::cli {
namespace {

// Fewer are read too soon for a figure to be of use.
constexpr size_t long_prompt = 256;

}  // namespace

ReplyPrinter::ReplyPrinter()
    : on_terminal_(is_terminal(StandardStream::output)),
      may_show_progress_(understands_escapes(StandardStream::error) && log::enabled(log::Level::info)) {}

void ReplyPrinter::clear_progress() {
  if (std::exchange(shows_progress_, false)) std::fputs("\r\033[K", stderr);
}

void ReplyPrinter::print(std::string_view text) {
  if (text.empty()) return;
  clear_progress();
  may_show_progress_ = false;
  write_output(on_terminal_ ? without_controls(text) : text);
  is_in_line_ = !text.ends_with('\n');
}

void ReplyPrinter::show(const ReplyEvent& event) {
  if (const auto* piece = std::get_if<ReplyPiece>(&event)) return print(piece->text);
  const auto& progress = std::get<PromptProgress>(event);
  if (may_show_progress_ && progress.done < progress.total && progress.total - progress.cached >= long_prompt) {
    fmt::print(stderr, "\rreading the prompt: {} of {} tokens", progress.done, progress.total);
    shows_progress_ = true;
  }
}

void ReplyPrinter::finish(const ReplySummary& summary) {
  clear_progress();
  if (is_in_line_) print("\n");
  if (summary.reason == StopReason::cancelled) log::info("stopped");
  if (summary.reason == StopReason::context_full) {
    log::warning("the reply stops here because the context is full; raise -c, or use --context-shift");
  }
  if (summary.end.shifted_tokens > 0)
    log::info("the context was full, so the model lost sight of {}", count_tokens(summary.end.shifted_tokens));
  log::debug("seed {}", summary.seed);
}

}  // namespace puna::cli
