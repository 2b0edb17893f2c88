#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <fmt/core.h>

/// Everything that is not a result. It goes to standard error, a line at a time.
namespace puna::log {

/// Numbered as llama.cpp's --verbosity.
enum class Level : uint8_t { silent = 0, error = 1, warning = 2, info = 3, debug = 4 };

void set_level(Level level);
bool enabled(Level level);
/// Also appends every later line to this file.
void copy_to_file(const std::filesystem::path& path);
void write(Level level, std::string_view message);
/// For what each of many requests would repeat.
void warning_once(const std::string& message);

template <typename... Arguments>
void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (enabled(Level::debug)) write(Level::debug, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace puna::log
