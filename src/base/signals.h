#pragma once

#include <atomic>

namespace puna {

/// Makes a closed pipe or a file-size limit an ordinary write error, and a mapped file that was cut short one line and
/// exit status 1. Signals belong to the process, so only a program's main function calls this.
void turn_signals_into_errors();

/// While one exists, Ctrl-C sets a flag instead of ending the program. It also ends a read that is waiting.
class InterruptScope {
 public:
  InterruptScope();
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  const std::atomic<bool>& interrupted() const { return interrupted_; }

 private:
  const std::atomic<bool>& interrupted_;
  void (*previous_handler_)(int);
};

}  // namespace puna
