#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string_view>

// The whole of a text as a number, whatever the locale. Nothing for a plus sign, white space or any other text.
namespace puna {

/// Nothing, too, if it does not fit.
template <std::integral Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::optional<double> parse_double(std::string_view text);

template <std::same_as<double> Number>
std::optional<Number> parse_number(std::string_view text) {
  return parse_double(text);
}

}  // namespace puna
