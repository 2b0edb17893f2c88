#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace puna {

/// A name or path of the form PREFIX-00002-of-00005.gguf.
struct ShardName {
  std::string prefix;
  int64_t number;  // from 1
  int64_t count;
  std::string ending;  // "-of-00005.gguf", in the letter case found

  std::string sibling(int64_t other_number) const;
};

std::optional<ShardName> parse_shard_name(std::string_view name);

}  // namespace puna
