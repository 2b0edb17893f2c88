#pragma once

#include <filesystem>
#include <string_view>

#include "formats/metadata.h"

namespace puna {

/// A JSON object such as config.json, with nested keys joined by dots: "rope_scaling.factor".
///
/// Values become int64_t (uint64_t when larger), double, bool or std::string, or a vector of one of these. Nulls
/// are left out. Any other array is spelled out by position: "chat_template.0.name". Infinity and NaN are read
/// as Python writes them, and as transformers does: {"__float__": "Infinity"}.
Metadata read_json_settings(const std::filesystem::path& path);
/// The same for text. `source` names it in messages.
Metadata parse_json_settings(std::string_view text, std::string_view source);

}  // namespace puna
