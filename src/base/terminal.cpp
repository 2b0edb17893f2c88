#include "base/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/strings.h"

namespace puna {

bool is_terminal(StandardStream stream) { return isatty(static_cast<int>(stream)) == 1; }

size_t terminal_width(StandardStream stream) {
  winsize size{};
  return ioctl(static_cast<int>(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool understands_escapes(StandardStream stream) {
  return is_terminal(stream) && environment_variable("TERM").value_or("dumb") != "dumb";
}

void open_standard_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Read-only, so that results written to a closed output still fail. open() takes the lowest free number.
    if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0) fail_with_errno("cannot open /dev/null");
  }
}

bool has_unread_input() {
  int count = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &count) == 0 && count > 0;
}

void write_output(std::string_view text) {
  if (!text.empty()) std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail_with_errno("cannot write to standard output");
}

bool output_is_closed() {
  pollfd request{.fd = STDOUT_FILENO};
  return poll(&request, 1, 0) > 0 && (request.revents & (POLLERR | POLLHUP)) != 0;
}

std::string without_controls(std::string_view text) {
  std::string result;
  for (size_t index = 0; index < text.size(); ++index) {
    const auto byte = static_cast<unsigned char>(text[index]);
    if (byte == '\r') continue;
    if (byte < 0x20 && byte != '\n' && byte != '\t') {
      result += "\xe2\x90";  // U+2400 and on are the pictures of these characters
      result += static_cast<char>(0x80 + byte);
    } else if (byte == 0x7f) {
      result += "\u2421";
    } else if (byte == 0xc2 && index + 1 < text.size() && (text[index + 1] & 0xe0) == 0x80) {
      result += "\ufffd";  // U+0080 to U+009F are controls too, and have no pictures
      ++index;
    } else {
      result += text[index];
    }
  }
  return result;
}

}  // namespace puna
