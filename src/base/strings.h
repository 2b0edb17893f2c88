#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace puna {

/// ASCII letters only: for names, flags and file endings.
std::string lower_case(std::string_view text);
/// Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Without ASCII white space at either end.
std::string_view trim(std::string_view text);
/// Nothing when the variable is unset or empty.
std::optional<std::string> environment_variable(const std::string& name);

}  // namespace puna
