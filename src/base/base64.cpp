#include "base/base64.h"

#include <array>
#include <cstdint>

namespace puna {

std::optional<std::string> decode_base64(std::string_view text) {
  constexpr auto values = [] {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<int8_t, 256> table{};
    table.fill(-1);
    for (size_t index = 0; index < digits.size(); ++index) table[digits[index]] = static_cast<int8_t>(index);
    table['-'] = table['+'];
    table['_'] = table['/'];
    return table;
  }();
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const unsigned char digit : text.substr(0, text.find_last_not_of("=\r\n") + 1)) {
    if (digit == '\r' || digit == '\n') continue;
    if (values[digit] < 0) return std::nullopt;
    bits = bits << 6 | static_cast<uint32_t>(values[digit]);
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

}  // namespace puna
