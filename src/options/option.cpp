#include "options/option.h"

#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>

#include "base/strings.h"

namespace puna {
namespace {

constexpr size_t help_column = 34;
constexpr size_t help_width = 100;

std::optional<double> find_number(std::string_view text) {
  const std::string digits(text);
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  return digits.empty() || *end != '\0' ? std::nullopt : std::optional(number);
}

/// `start`, then the words from `column` on, over as many lines as they need.
std::string wrap(std::string start, std::string_view words, size_t column) {
  std::string text;
  std::string line = std::move(start);
  const auto end_line = [&] {
    text += line + '\n';
    line.clear();
  };
  if (!line.empty() && line.size() + 2 > column) end_line();
  for (const std::string_view word : split(words, ' ')) {
    if (line.size() > column && line.size() + 1 + word.size() > help_width) end_line();
    line.resize(std::max(column, line.size() + 1), ' ');
    line += word;
  }
  return text + line + '\n';
}

std::string describe_option(const Option& option) {
  const std::string notes = option.notes();
  const std::string usage = fmt::format("{} {}", fmt::join(option.spellings(), ", "), option.value_name);
  const std::string start = fmt::format("  {}", trim(usage));
  return notes.empty() ? start + '\n' : wrap(start, notes, help_column);
}

}  // namespace

Option::Option(std::string_view signature) {
  for (const std::string_view word : split(signature, ' ')) {
    if (word.starts_with('-')) {
      flags.push_back(word);
    } else if (word.starts_with('!')) {
      negations.push_back(word.substr(1));
    } else if (word.starts_with('$')) {
      variable = word.substr(1);
    } else if (word.starts_with('=')) {
      neutral_values.push_back(word.substr(1));
    } else {
      value_name = word;
    }
  }
}

std::vector<std::string_view> Option::spellings() const {
  std::vector<std::string_view> all = flags;
  all.insert(all.end(), negations.begin(), negations.end());
  return all;
}

bool Option::is_negation(std::string_view flag) const { return std::ranges::count(negations, flag) > 0; }

bool Option::has_flag(std::string_view flag) const { return std::ranges::count(flags, flag) > 0 || is_negation(flag); }

bool Option::is_neutral(std::string_view value) const {
  return value.empty() || std::ranges::any_of(neutral_values, [&](std::string_view neutral) {
           return lower_case(value) == neutral || (find_number(value) && find_number(value) == find_number(neutral)) ||
                  (find_boolean(value) && find_boolean(value) == find_boolean(neutral));
         });
}

std::string Option::title() const {
  if (treatment == Treatment::honoured) return std::string(section);
  return fmt::format("{} ({})", treatment == Treatment::accepted ? "Ignored" : "Refused", help);
}

std::string Option::notes() const {
  std::string text(treatment == Treatment::honoured ? help : "");
  if (!neutral_values.empty()) text = fmt::format("except {}", fmt::join(neutral_values, " or "));
  if (!variable.empty()) text += fmt::format(" (${})", variable);
  return std::string(trim(text));
}

std::string describe_options(std::span<const Option> options, bool with_unused) {
  std::string text;
  std::string last_title;
  for (const auto treatment : {Option::Treatment::honoured, Option::Treatment::accepted, Option::Treatment::refused}) {
    for (const Option& option : options) {
      if (option.treatment != treatment) continue;
      if (option.title() != last_title) text += fmt::format("\n{}:\n", last_title = option.title());
      text += describe_option(option);
    }
    if (!with_unused) break;
  }
  return text;
}

}  // namespace puna
