#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace puna {

/// Bad input or a failed resource. The message is one line that names the file, tensor or field, what was
/// expected and what was found.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A wrong command line: exit status 2 instead of 1.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
[[noreturn]] void fail_usage(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw UsageError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

std::string describe_errno(int number);

/// Fails with the message followed by the reason that the last system call gave.
template <typename... Arguments>
[[noreturn]] void fail_with_errno(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const int number = errno;
  fail("{}: {}", fmt::format(format, std::forward<Arguments>(arguments)...), describe_errno(number));
}

/// Untrusted text made fit for a message: in quotes, on one line, with no terminal controls, and shortened.
std::string quote(std::string_view text);

}  // namespace puna
