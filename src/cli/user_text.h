#pragma once

#include <string>
#include <string_view>

namespace puna::cli {

/// Fails, naming `source` and the line, unless the text is UTF-8 without NUL bytes.
void require_utf8(std::string_view text, std::string_view source);

/// A prompt or a template from a file, or from standard input for "-". Lines end in \n, except the last.
std::string read_user_text(std::string_view path);

}  // namespace puna::cli
