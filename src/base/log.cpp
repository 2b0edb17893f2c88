#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/log_receiver.h"

namespace puna::log {
namespace {

/// Standard error belongs to the process, so its settings do too.
struct Sink {
  std::atomic<Level> level = Level::info;
  std::mutex mutex;
  std::ofstream file;
  Receiver receiver;
  std::set<size_t> warned;  // hashes
};

Sink& sink() {
  static Sink instance;
  return instance;
}

}  // namespace

void set_level(Level level) { sink().level = level; }

bool enabled(Level level) { return level <= sink().level; }

void copy_to_file(const std::filesystem::path& path) {
  const std::lock_guard lock(sink().mutex);
  sink().file = std::ofstream(path, std::ios::app);
  if (!sink().file) fail_with_errno("cannot write the log to {}", path.string());
}

void set_receiver(Receiver receiver) {
  const std::lock_guard lock(sink().mutex);
  sink().receiver = std::move(receiver);
}

bool has_receiver() {
  const std::lock_guard lock(sink().mutex);
  return sink().receiver != nullptr;
}

void write(Level level, std::string_view message) {
  if (!enabled(level)) return;
  const std::string_view label = level == Level::error ? "error: " : level == Level::warning ? "warning: " : "";
  const std::string line = fmt::format("{}{}\n", label, message);
  const std::lock_guard lock(sink().mutex);
  if (sink().receiver) return sink().receiver(level, std::string(message));
  std::fwrite(line.data(), 1, line.size(), stderr);
  if (sink().file.is_open()) sink().file << line << std::flush;
}

void warning_once(const std::string& message) {
  constexpr size_t most_remembered = 4096;
  {
    const std::lock_guard lock(sink().mutex);
    if (sink().warned.size() == most_remembered) sink().warned.clear();
    if (!sink().warned.insert(std::hash<std::string>()(message)).second) return;
  }
  write(Level::warning, message);
}

}  // namespace puna::log
