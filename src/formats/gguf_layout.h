#pragma once

#include <bit>
#include <cstdint>

#include "base/error.h"
#include "formats/metadata.h"

/// What the GGUF reader and writer agree on.
namespace puna::gguf {

static_assert(std::endian::native == std::endian::little, "numbers are copied to and from files as they are");

constexpr std::string_view magic = "GGUF";
constexpr size_t most_dimensions = 4;

/// MetadataValue lists its scalars in the order of GGUF's ids, except that the id of arrays is among them.
constexpr size_t scalar_count = std::variant_size_v<MetadataValue> / 2;
constexpr uint32_t array_id = 9;
constexpr uint32_t scalar_id(size_t index) { return static_cast<uint32_t>(index < array_id ? index : index + 1); }

inline size_t alignment(const Metadata& metadata) {
  constexpr int64_t largest = 1 << 24;
  const auto value = metadata.get<int64_t>("general.alignment", 32);
  if (value < 1 || value > largest || !std::has_single_bit(static_cast<uint64_t>(value))) {
    fail("general.alignment should be a power of two up to {}, but is {}", largest, value);
  }
  return static_cast<size_t>(value);
}

constexpr size_t round_up(size_t size, size_t multiple) { return (size + multiple - 1) / multiple * multiple; }

}  // namespace puna::gguf
