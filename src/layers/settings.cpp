#include "layers/settings.h"

#include <algorithm>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"

namespace puna {

size_t Settings::checked(std::string_view key, int64_t value, const CountRule& rule) const {
  if (std::cmp_less(value, rule.least) || std::cmp_greater(value, rule.most)) {
    fail("the setting {} should be from {} to {}, but is {}", name(key), rule.least, rule.most, value);
  }
  return static_cast<size_t>(value);
}

size_t Settings::count(std::string_view key, const CountRule& rule) const {
  return checked(key, rule.fallback ? get(key, static_cast<int64_t>(*rule.fallback)) : metadata_.get<int64_t>(ask(key)),
                 rule);
}

size_t Settings::count_of_block(std::string_view key, size_t block, const CountRule& rule) const {
  const MetadataValue* value = find(key);
  if (std::get_if<std::vector<int32_t>>(value) == nullptr && std::get_if<std::vector<uint32_t>>(value) == nullptr)
    return count(key, rule);
  const auto listed = metadata_.get<std::vector<int64_t>>(name(key));
  if (const size_t blocks = count("block_count"); listed.size() != blocks)
    fail("the setting {} should list {} blocks, but lists {}", name(key), blocks, listed.size());
  return checked(key, listed[block], rule);
}

float Settings::positive(std::string_view key, std::optional<float> fallback) const {
  const double value = fallback ? get<double>(key, *fallback) : metadata_.get<double>(ask(key));
  const bool fits = value >= std::numeric_limits<float>::min() && value <= std::numeric_limits<float>::max();
  if (!fits) fail("the setting {} should be a positive number, but is {:g}", name(key), value);
  return static_cast<float>(value);
}

std::optional<float> Settings::find_positive(std::string_view key) const {
  return get(key, 0.0) == 0 ? std::nullopt : std::optional(positive(key));
}

const MetadataValue* Settings::find(std::string_view key) const {
  const auto entry = metadata_.entries().find(ask(key));
  return entry == metadata_.entries().end() ? nullptr : &entry->second;
}

bool Settings::has_any(std::string_view start) const {
  const auto entry = metadata_.entries().lower_bound(name(start));
  return entry != metadata_.entries().end() && entry->first.starts_with(name(start));
}

void Settings::allow_only(std::string_view key, std::initializer_list<std::string_view> values) const {
  const MetadataValue* value = find(key);
  if (value == nullptr) return;
  const auto* text = std::get_if<std::string>(value);
  if (std::ranges::count(values, text != nullptr ? *text : describe(*value)) > 0) return;
  if (values.size() == 0) fail("the setting {} is {}, which is not supported", name(key), describe(*value));
  fail("the setting {} is {}, which is not supported; it should be {}", name(key), describe(*value),
       fmt::join(values, " or "));
}

}  // namespace puna
