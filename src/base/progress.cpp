#include "base/progress.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/log_receiver.h"
#include "base/terminal.h"
#include "base/units.h"

namespace puna {
namespace {

constexpr std::string_view clear_line = "\r\x1b[K";

std::string format_duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  if (seconds < 6000) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

/// The label and the bar give way on a narrow terminal, since a line that wraps cannot be drawn over.
std::string fit_line(std::string_view label, double share, const std::string& figures, size_t width) {
  constexpr size_t bar_width = 14;  // fits 80 columns beside the longest figures
  constexpr size_t shortest_label = 16;
  std::string tail = " " + figures;
  if (share > 0 && shortest_label + bar_width + 3 + tail.size() < width) {
    const std::string filled(static_cast<size_t>(share * bar_width), '#');
    tail = fmt::format(" [{:-<{}}]{}", filled, bar_width, tail);
  }
  tail.resize(std::min(tail.size(), width - 1));
  return fmt::format("{:.{}}{}", label, width - 1 - tail.size(), tail);
}

}  // namespace

Progress::Progress(std::string_view label, uint64_t total, uint64_t done, Unit unit)
    : label_(without_controls(label)),
      total_(total),
      done_at_start_(done),
      done_(done),
      unit_(unit),
      on_terminal_(is_terminal(StandardStream::error) && !log::has_receiver()) {}

void Progress::clear() {
  if (std::exchange(bar_is_shown_, false)) std::fwrite(clear_line.data(), 1, clear_line.size(), stderr);
}

void Progress::advance(uint64_t amount) {
  using namespace std::chrono_literals;
  done_ += amount;
  const Clock::time_point now = Clock::now();
  if (now - last_shown_ < (on_terminal_ ? 200ms : 10s) || !log::enabled(log::Level::info)) return;
  last_shown_ = now;
  if (on_terminal_) {
    const std::string line = fit_line(label_, share(), figures(now), terminal_width(StandardStream::error));
    std::fputs(fmt::format("{}{}", clear_line, line).c_str(), stderr);
    bar_is_shown_ = true;
  } else {
    log::info("{}: {}", label_, figures(now));
  }
}

double Progress::share() const {
  return total_ == 0 ? 0 : std::min(static_cast<double>(done_) / static_cast<double>(total_), 1.0);
}

std::string Progress::figures(Clock::time_point now) const {
  const double speed =
      static_cast<double>(done_ - done_at_start_) / std::chrono::duration<double>(now - start_).count();
  const auto spell = [&](uint64_t amount) {
    if (unit_ == Unit::tokens) return fmt::format("{} tokens", amount);
    return unit_ == Unit::bytes ? format_bytes(amount) : format_duration(static_cast<double>(amount) / 1000);
  };
  const std::string rate =
      unit_ != Unit::milliseconds ? spell(static_cast<uint64_t>(speed)) + "/s" : fmt::format("{:.1f}x", speed / 1000);
  if (done_ > total_ || speed == 0) return fmt::format("{}, {}", spell(done_), rate);
  return fmt::format("{:3}% of {}, {}, {} left", static_cast<int>(share() * 100), spell(total_), rate,
                     format_duration(static_cast<double>(total_ - done_) / speed));
}

}  // namespace puna
