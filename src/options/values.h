#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Readers of option values. Each fails with a UsageError, to which the option table adds the flag's name.
namespace puna {

int64_t parse_integer(std::string_view text, int64_t least = std::numeric_limits<int64_t>::min(),
                      int64_t most = std::numeric_limits<int64_t>::max());
/// Finite, unless a bound is infinite.
double parse_number(std::string_view text, double least = std::numeric_limits<float>::lowest(),
                    double most = std::numeric_limits<float>::max());
/// Bytes, from a number with K, M, G or T for powers of 1,000, or KiB to TiB for those of 1,024.
size_t parse_size(std::string_view text);
/// true, 1, on, enabled or yes, and their opposites, in any case.
std::optional<bool> find_boolean(std::string_view text);
bool parse_boolean(std::string_view text);
/// The same, or nothing for "auto".
std::optional<bool> parse_boolean_or_auto(std::string_view text);
/// The index of the text among the choices, in any case.
size_t parse_choice(std::string_view text, std::initializer_list<std::string_view> choices);
/// Integers and ranges between commas: `1,4`, `1-4`, `0-512+128`, `1-64*2`.
std::vector<int64_t> parse_integer_list(std::string_view text, int64_t least, int64_t most);
/// Replaces \n, \r, \t, \', \", \\ and \xHH. Any other backslash stays.
std::string expand_escapes(std::string_view text);

/// Takes an option's value. A switch gives it "true" or "false".
using Setter = std::function<void(std::string_view)>;

/// Reads a bool, a string, a path, or a number within the optional `least` and `most`.
template <typename T, typename... Bounds>
T parse_value(std::string_view text, Bounds... bounds) {
  if constexpr (std::same_as<T, bool>) {
    return parse_boolean(text);
  } else if constexpr (std::integral<T> && sizeof...(bounds) == 0) {
    return parse_value<T>(text, std::numeric_limits<T>::min());
  } else if constexpr (std::integral<T> && sizeof...(bounds) == 1) {
    return parse_value<T>(text, bounds..., sizeof(T) == 8 ? INT64_MAX : std::numeric_limits<T>::max());
  } else if constexpr (std::integral<T>) {
    return static_cast<T>(parse_integer(text, static_cast<int64_t>(bounds)...));
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(parse_number(text, static_cast<double>(bounds)...));
  } else {
    return T(text);
  }
}

/// The last value given wins. The target outlives the parsing.
template <typename T, typename... Bounds>
Setter store(T& target, Bounds... bounds) {
  return [&target, bounds...](std::string_view text) { target = parse_value<T>(text, bounds...); };
}

template <typename T, typename... Bounds>
Setter store(std::optional<T>& target, Bounds... bounds) {
  return [&target, bounds...](std::string_view text) { target = parse_value<T>(text, bounds...); };
}

/// Keeps every value given, each whole.
Setter append(std::vector<std::string>& target);

/// Each item of a list, without the blank ones.
void add_items(std::vector<std::string>& target, std::string_view list, char separator);
/// For a flag that may repeat and takes comma lists. What the target holds now is the default, which the first value
/// replaces.
Setter store_list(std::vector<std::string>& target);
/// The same with parse_integer_list.
Setter store_list(std::vector<int64_t>& target, int64_t least, int64_t most = std::numeric_limits<int32_t>::max());

}  // namespace puna
