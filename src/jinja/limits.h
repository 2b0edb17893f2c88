#pragma once

#include <cstddef>
#include <cstdint>

namespace puna::jinja {

constexpr size_t max_source_bytes = size_t{1} << 20;
/// Of tags, brackets and chained operators in the source, counted together.
constexpr int max_nesting = 200;
/// Of expressions, tags and macro calls while rendering, and of a value that is printed or compared.
constexpr int max_depth = 1000;
constexpr size_t max_json_depth = 256;
constexpr size_t max_arguments = 256;
/// As in Jinja's own sandbox.
constexpr uint64_t max_range = 100'000;
/// Of a width or a precision in a format.
constexpr size_t max_format_digits = 4;

/// What one rendering may use.
struct Limits {
  uint64_t steps = 100'000'000;
  size_t string_bytes = size_t{64} << 20;  // the output is a string too
  size_t items = 4'000'000;                // of one list
  size_t memory_bytes = size_t{512} << 20;
};

}  // namespace puna::jinja
