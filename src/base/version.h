#pragma once

#include <string>

namespace puna {

/// "0.1.0"
const char* version();
/// "puna-0.1.0", as the server's answers give it.
inline std::string build_name() { return std::string("puna-") + version(); }

}  // namespace puna
