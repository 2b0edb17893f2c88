#include "base/numbers.h"

#include <fast_float/fast_float.h>

namespace puna {

std::optional<double> parse_double(std::string_view text) {
  double number = 0;
  // The standard library of macOS reads only integers.
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), number);
  // A number that is out of range becomes infinite or zero, which some versions also report.
  return error != std::errc::invalid_argument && end == text.data() + text.size() ? std::optional(number)
                                                                                  : std::nullopt;
}

}  // namespace puna
