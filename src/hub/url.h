#pragma once

#include <string>
#include <string_view>

namespace puna::hub {

/// Whether the text starts with http:// or https://.
bool is_url(std::string_view text);
/// Without the user, password, query and fragment, which may hold secrets.
std::string public_part(std::string_view url);
/// As a browser would send it: with spaces escaped, and without the fragment.
std::string tidy_url(std::string_view url);
/// Percent-encodes all but the slashes.
std::string escape_path(std::string_view path);
std::string unescape(std::string_view text);

}  // namespace puna::hub
