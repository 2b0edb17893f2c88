#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace puna {

/// How far long work has come, on standard error: a bar on a terminal, and otherwise a plain line
/// now and then. Quick work shows nothing, and neither does a log level below info. For one thread at a time.
class Progress {
 public:
  enum class Unit : uint8_t { bytes, milliseconds, tokens };

  /// `total` is 0 when unknown. `done` is from an earlier run, and the speed leaves it out.
  Progress(std::string_view label, uint64_t total, uint64_t done = 0, Unit unit = Unit::bytes);
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(uint64_t amount);
  /// Takes the bar away until the next advance.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  double share() const;
  std::string figures(Clock::time_point now) const;

  std::string label_;
  uint64_t total_;
  uint64_t done_at_start_;
  uint64_t done_;
  Unit unit_;
  bool on_terminal_;
  bool bar_is_shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_shown_ = start_;
};

}  // namespace puna
