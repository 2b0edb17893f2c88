#include "base/signals.h"

#include <unistd.h>

#include <csignal>
#include <string_view>

namespace puna {
namespace {

using Handler = void (*)(int);

/// A signal handler can reach nothing but static storage.
std::atomic<bool>& interrupt_flag() {
  static constinit std::atomic<bool> flag = false;
  return flag;
}

/// Unlike std::signal, this does not restart a system call that the signal interrupts.
Handler install(int signal, Handler handler) {
  struct sigaction action{};
  struct sigaction previous{};
  action.sa_handler = handler;
  sigaction(signal, &action, &previous);
  return previous.sa_handler;
}

void note_interrupt(int /*signal*/) { interrupt_flag() = true; }

void exit_as_if_killed(int signal) { _exit(128 + signal); }

void report_lost_mapping(int /*signal*/) {
  static constinit std::atomic_flag reported;
  // Every compute thread may fault at once. One speaks and ends the process; the others wait for that.
  while (reported.test_and_set()) pause();
  constexpr std::string_view line = "error: a model file was cut short or became unreadable while it was in use\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  _exit(1);
}

}  // namespace

void turn_signals_into_errors() {
  install(SIGPIPE, SIG_IGN);
  install(SIGXFSZ, SIG_IGN);
  install(SIGBUS, report_lost_mapping);
  // The first process of a container gets only the signals that it has a handler for.
  if (getpid() == 1) {
    for (const int signal : {SIGINT, SIGTERM}) install(signal, exit_as_if_killed);
  }
}

InterruptScope::InterruptScope(Also also) : interrupted_(interrupt_flag()) {
  interrupt_flag() = false;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (signal != SIGINT && also == Also::nothing) continue;
    previous_handlers_[signal] = install(signal, note_interrupt);
    // As under nohup.
    if (signal == SIGHUP && previous_handlers_[signal] == SIG_IGN) install(signal, SIG_IGN);
  }
}

void InterruptScope::reclaim() { install(SIGINT, note_interrupt); }

InterruptScope::~InterruptScope() {
  for (const auto& [signal, handler] : previous_handlers_) install(signal, handler);
}

}  // namespace puna
