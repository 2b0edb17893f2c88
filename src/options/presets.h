#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace puna {

struct PresetEntry {
  std::string key;
  std::string value;
  size_t line;
};

struct PresetSection {
  std::string name;
  std::vector<PresetEntry> entries;
};

/// An INI file as llama-server reads it. Sections of one name are joined, and what comes before the first belongs to
/// "*". A comment starts with ; or # at the start of a line or after a space. Fails with a UsageError that names the
/// line.
std::vector<PresetSection> parse_presets(std::string_view text, std::string_view source);

}  // namespace puna
