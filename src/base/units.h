#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace puna {

using Seconds = std::chrono::duration<double>;

/// "258.3 MiB"
std::string format_bytes(uint64_t bytes);
/// "134.52 M", as parameter counts are given.
std::string format_count(uint64_t count);

}  // namespace puna
