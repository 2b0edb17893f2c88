#include "options/presets.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"

namespace puna {
namespace {

/// Quotes, as in JSON, keep a comment sign in the value.
std::string_view without_comment(std::string_view line) {
  bool is_quoted = false;
  for (size_t index = 0; index < line.size(); ++index) {
    const bool starts_word = index == 0 || line[index - 1] == ' ' || line[index - 1] == '\t';
    if (!is_quoted && starts_word && (line[index] == ';' || line[index] == '#')) return line.substr(0, index);
    is_quoted ^= line[index] == '"';
    if (is_quoted && line[index] == '\\') ++index;
  }
  return line;
}

/// As people write a path that has spaces.
std::string_view without_quotes(std::string_view value) {
  const bool is_wrapped =
      value.size() > 1 && (value[0] == '"' || value[0] == '\'') && value.find(value[0], 1) == value.size() - 1;
  return is_wrapped ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

std::vector<PresetSection> parse_presets(std::string_view text, std::string_view source) {
  std::vector<PresetSection> sections = {{"*"}};
  size_t current = 0;
  size_t number = 0;
  bool has_seen_section = false;
  for (const std::string_view whole : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(without_comment(whole));
    if (line.empty()) continue;
    if (line.starts_with('[') && line.ends_with(']') && !trim(line.substr(1, line.size() - 2)).empty()) {
      const std::string name(trim(line.substr(1, line.size() - 2)));
      current = static_cast<size_t>(std::ranges::find(sections, name, &PresetSection::name) - sections.begin());
      if (current == sections.size()) sections.push_back({name});
      has_seen_section = true;
      continue;
    }
    const size_t equals = line.find('=');
    if (equals == 0 || equals == std::string_view::npos)
      fail_usage("{}, line {}: expected [MODEL] or KEY = VALUE, found {}", source, number, quote(line));
    const PresetEntry entry{std::string(trim(line.substr(0, equals))),
                            std::string(without_quotes(trim(line.substr(equals + 1)))), number};
    if (has_seen_section || lower_case(entry.key) != "version") {
      sections[current].entries.push_back(entry);
    } else if (entry.value != "1") {
      fail_usage("{}, line {}: expected version 1, found {}", source, number, quote(entry.value));
    }
  }
  return sections;
}

}  // namespace puna
