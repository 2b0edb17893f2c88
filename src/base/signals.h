#pragma once

#include <atomic>
#include <cstdint>
#include <map>

namespace puna {

/// Makes a closed pipe or a file-size limit an ordinary write error, and a mapped file that was cut short one line and
/// exit status 1. Signals belong to the process, so only a program's main function calls this.
void turn_signals_into_errors();

/// While one exists, Ctrl-C sets a flag instead of ending the program. It also ends a read that is waiting.
class InterruptScope {
 public:
  /// For work that ends the program when it is stopped, but must tidy up first: SIGTERM and SIGHUP then count too.
  enum class Also : uint8_t { nothing, termination };

  explicit InterruptScope(Also also = Also::nothing);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  const std::atomic<bool>& interrupted() const { return interrupted_; }
  /// Takes Ctrl-C back from a library that has set a handler of its own within a scope.
  static void reclaim();

 private:
  const std::atomic<bool>& interrupted_;
  std::map<int, void (*)(int)> previous_handlers_;
};

}  // namespace puna
