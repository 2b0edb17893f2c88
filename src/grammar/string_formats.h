#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace puna::grammar {

/// A regular expression for the whole of a string in one of JSON Schema's formats, if it is a common one.
std::optional<std::string> format_pattern(std::string_view name);

}  // namespace puna::grammar
