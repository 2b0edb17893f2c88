#include "cli/user_text.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "text/unicode.h"

namespace puna::cli {
namespace {

// Several times what a context of a million tokens holds.
constexpr size_t largest_text = size_t{16} << 20;

}  // namespace

void require_utf8(std::string_view text, std::string_view source) {
  const size_t bad = std::min(valid_utf8_size(text), text.find('\0'));
  if (bad == text.size()) return;
  fail("{} is not UTF-8 text: line {} has the byte {:#04x}; save it as UTF-8", source,
       std::ranges::count(text.substr(0, bad), '\n') + 1, static_cast<unsigned char>(text[bad]));
}

std::string read_user_text(std::string_view path) {
  const std::string saved = path == "-" ? read_standard_input(largest_text) : read_text_file(path, largest_text);
  std::string text;
  for (size_t index = 0; index < saved.size(); ++index) {
    if (saved[index] != '\r') {
      text += saved[index];
    } else if (saved[index + 1] != '\n') {
      text += '\n';
    }
  }
  if (text.ends_with('\n')) text.pop_back();
  require_utf8(text, path == "-" ? "standard input" : path);
  return text;
}

}  // namespace puna::cli
