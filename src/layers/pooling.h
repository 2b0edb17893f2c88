#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "layers/settings.h"

namespace puna {

/// How the vectors of a text's tokens become one. Numbered as GGUF's pooling_type.
enum class Pooling : uint8_t { none, mean, first, last, rank };

inline constexpr std::array<std::string_view, 5> pooling_names = {"none", "mean", "cls", "last", "rank"};

inline Pooling read_pooling(const Settings& settings) {
  return static_cast<Pooling>(
      settings.count("pooling_type", {.fallback = 0, .least = 0, .most = pooling_names.size() - 1}));
}

}  // namespace puna
