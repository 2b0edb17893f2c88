#include "options/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/strings.h"

namespace puna {
namespace {

constexpr size_t longest_list = 10'000;

template <typename Number>
std::optional<Number> read_whole(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_number<Number>(text);
}

template <typename Number>
std::string describe_range(Number least, Number most, Number huge) {
  if (least <= -huge) return most >= huge ? "" : fmt::format(" of at most {}", most);
  return most >= huge ? fmt::format(" of at least {}", least) : fmt::format(" from {} to {}", least, most);
}

void append_range(std::string_view text, int64_t least, int64_t most, std::vector<int64_t>& values) {
  const size_t dash = text.find('-', 1);
  const int64_t first = parse_integer(text.substr(0, dash), least, most);
  values.push_back(first);
  if (dash == std::string_view::npos) return;

  const std::string_view rest = text.substr(dash + 1);
  const size_t sign = rest.find_first_of("+*");
  const int64_t last = parse_integer(rest.substr(0, sign), first, most);
  const bool multiplies = sign != std::string_view::npos && rest[sign] == '*';
  const int64_t step = sign == std::string_view::npos ? 1 : parse_integer(rest.substr(sign + 1), multiplies ? 2 : 1);
  if (multiplies && first <= 0) fail_usage("a range that multiplies must start above 0, found {}", quote(text));
  for (int64_t value = first; values.size() <= longest_list;) {
    const bool overflows =
        multiplies ? __builtin_mul_overflow(value, step, &value) : __builtin_add_overflow(value, step, &value);
    if (overflows || value > last) return;
    values.push_back(value);
  }
  fail_usage("{} makes more than {} values", quote(text), longest_list);
}

template <typename Element, typename Parser>
Setter replace_then_append(std::vector<Element>& target, Parser parse) {
  return [&target, parse, is_default = true](std::string_view text) mutable {
    if (std::exchange(is_default, false)) target.clear();
    for (const auto& value : parse(text)) target.emplace_back(value);
  };
}

}  // namespace

int64_t parse_integer(std::string_view text, int64_t least, int64_t most) {
  const std::optional<int64_t> number = read_whole<int64_t>(text);
  if (number && *number >= least && *number <= most) return *number;
  fail_usage("expected a whole number{}, found {}", describe_range(least, most, INT64_MAX), quote(text));
}

double parse_number(std::string_view text, double least, double most) {
  const std::optional<double> number = read_whole<double>(text);
  if (number && *number >= least && *number <= most) return *number;
  fail_usage("expected a number{}, found {}", describe_range<double>(least, most, std::numeric_limits<float>::max()),
             quote(text));
}

size_t parse_size(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit = lower_case(trim(text.substr(digits)));
  if (unit.ends_with('b')) unit.pop_back();
  const bool is_binary = unit.size() == 2 && unit[1] == 'i';
  const size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  const double bytes = parse_double(text.substr(0, digits)).value_or(0) * std::pow(is_binary ? 1024 : 1000, power);
  if ((!unit.empty() && power == 0) || unit.size() > (is_binary ? 2 : 1) || bytes < 1 || bytes > 1e18)
    fail_usage("expected a size such as 500M, 4.5G or 6GiB, found {}", quote(text));
  return static_cast<size_t>(bytes);
}

std::optional<bool> find_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "1" || word == "on" || word == "enabled" || word == "yes") return true;
  if (word == "false" || word == "0" || word == "off" || word == "disabled" || word == "no") return false;
  return std::nullopt;
}

bool parse_boolean(std::string_view text) {
  if (const std::optional<bool> value = find_boolean(text)) return *value;
  fail_usage("expected on or off, found {}", quote(text));
}

std::optional<bool> parse_boolean_or_auto(std::string_view text) {
  const std::optional<bool> value = find_boolean(text);
  if (!value && lower_case(text) != "auto" && text != "-1") {
    fail_usage("expected on, off or auto, found {}", quote(text));
  }
  return value;
}

size_t parse_choice(std::string_view text, std::initializer_list<std::string_view> choices) {
  const std::string word = lower_case(text);
  const auto* found = std::ranges::find(choices, word, lower_case);
  if (found == choices.end()) fail_usage("expected one of {}, found {}", fmt::join(choices, ", "), quote(text));
  return static_cast<size_t>(found - choices.begin());
}

std::vector<int64_t> parse_integer_list(std::string_view text, int64_t least, int64_t most) {
  std::vector<int64_t> values;
  for (const std::string_view piece : split(text, ',')) append_range(trim(piece), least, most, values);
  return values;
}

std::string expand_escapes(std::string_view text) {
  constexpr std::string_view letters = "nrt'\"\\";
  constexpr std::string_view meanings = "\n\r\t'\"\\";
  std::string result;
  while (!text.empty()) {
    const size_t letter = text.size() >= 2 && text[0] == '\\' ? letters.find(text[1]) : std::string_view::npos;
    uint8_t byte = 0;
    if (letter != std::string_view::npos) {
      result += meanings[letter];
      text.remove_prefix(2);
    } else if (text.size() >= 4 && text.starts_with("\\x") &&
               std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr == text.data() + 4) {
      result += static_cast<char>(byte);
      text.remove_prefix(4);
    } else {
      result += text[0];
      text.remove_prefix(1);
    }
  }
  return result;
}

void add_items(std::vector<std::string>& target, std::string_view list, char separator) {
  for (const std::string_view item : split(list, separator)) {
    if (!trim(item).empty()) target.emplace_back(trim(item));
  }
}

Setter append(std::vector<std::string>& target) {
  return [&target](std::string_view text) { target.emplace_back(text); };
}

Setter store_list(std::vector<std::string>& target) {
  return replace_then_append(target, [](std::string_view text) { return split(text, ','); });
}

Setter store_list(std::vector<int64_t>& target, int64_t least, int64_t most) {
  return replace_then_append(target, [=](std::string_view text) { return parse_integer_list(text, least, most); });
}

}  // namespace puna
