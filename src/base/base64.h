#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace puna {

/// In either alphabet, padded or not, and with any line breaks. Nothing if it has another character.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace puna
