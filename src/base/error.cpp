#include "base/error.h"

#include <system_error>

#include <fmt/format.h>

namespace puna {

std::string describe_errno(int number) { return std::generic_category().message(number); }

std::string quote(std::string_view text) {
  constexpr size_t longest = 100;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

}  // namespace puna
