#pragma once

#include "jinja/builtins.h"

namespace puna::jinja {

/// Python's `pattern % arguments`.
Value format_percent(Sandbox& sandbox, const Value& pattern, const Value& arguments);
/// Python's str.format().
Value format_braces(const Call& call);

/// A string filled to `width` characters. `alignment` is '<', '>' or '^'.
Value pad(Sandbox& sandbox, const Value& string, int64_t width, char alignment, std::string_view fill);

}  // namespace puna::jinja
