#include "formats/shard_name.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/strings.h"

namespace puna {

std::string ShardName::sibling(int64_t other_number) const {
  return fmt::format("{}-{:05}{}", prefix, other_number, ending);
}

std::optional<ShardName> parse_shard_name(std::string_view name) {
  constexpr std::string_view pattern = "-#####-of-#####.gguf";
  if (name.size() < pattern.size()) return std::nullopt;
  const std::string_view prefix = name.substr(0, name.size() - pattern.size());
  const std::string tail(name.substr(prefix.size()));
  const auto fits = [](char wanted, char found) {
    return wanted == '#' ? found >= '0' && found <= '9' : wanted == found;
  };
  if (!std::ranges::equal(pattern, lower_case(tail), fits)) return std::nullopt;
  return ShardName{.prefix = std::string(prefix),
                   .number = std::stoi(tail.substr(pattern.find('#'))),
                   .count = std::stoi(tail.substr(pattern.rfind('-') + 1)),
                   .ending = tail.substr(pattern.find("-of"))};
}

}  // namespace puna
