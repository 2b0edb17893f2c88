#include "formats/metadata.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"

namespace puna {
namespace {

template <typename T>
constexpr bool is_array = false;
template <typename Element>
constexpr bool is_array<std::vector<Element>> = true;

template <typename T>
constexpr bool is_number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

template <typename T>
std::string kind_name() {
  if constexpr (is_array<T>) return "an array in which each item is " + kind_name<typename T::value_type>();
  if constexpr (std::is_same_v<T, int64_t>) return "an integer";
  if constexpr (std::is_same_v<T, double>) return "a number";
  return std::is_same_v<T, bool> ? "true or false" : "a string";
}

template <typename Wanted, typename Stored>
std::optional<Wanted> convert(const Stored& stored) {
  if constexpr (std::is_same_v<Wanted, Stored>) {
    return stored;
  } else if constexpr (is_array<Wanted> && is_array<Stored>) {
    Wanted items;
    for (const typename Stored::value_type& item : stored) {
      const auto converted = convert<typename Wanted::value_type>(item);
      if (!converted) return std::nullopt;
      items.push_back(*converted);
    }
    return items;
  } else if constexpr (std::is_same_v<Wanted, double> && is_number<Stored>) {
    return static_cast<double>(stored);
  } else if constexpr (std::is_same_v<Wanted, int64_t> && is_number<Stored> && std::is_integral_v<Stored>) {
    return std::in_range<int64_t>(stored) ? std::optional(static_cast<int64_t>(stored)) : std::nullopt;
  } else {
    return std::nullopt;
  }
}

template <typename T>
std::string describe_stored(const T& stored, [[maybe_unused]] size_t most_items) {
  if constexpr (is_array<T>) {
    std::string text = "[";
    for (size_t index = 0; index < std::min(stored.size(), most_items); ++index) {
      text += (index == 0 ? "" : ", ") + describe_stored<typename T::value_type>(stored[index], most_items);
    }
    return text + (stored.size() > most_items ? fmt::format(", ... {} items]", stored.size()) : "]");
  } else if constexpr (std::is_same_v<T, std::string>) {
    return quote(stored);
  } else {
    return fmt::to_string(stored);
  }
}

}  // namespace

template <typename T>
std::optional<T> Metadata::find(std::string_view key) const {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return std::nullopt;
  std::optional<T> value = std::visit([](const auto& stored) { return convert<T>(stored); }, entry->second);
  if (!value) fail("the setting {} should be {}, but is {}", key, kind_name<T>(), describe(entry->second));
  return value;
}

template <typename T>
T Metadata::get(std::string_view key) const {
  std::optional<T> value = find<T>(key);
  if (!value) fail("the setting {} is missing", key);
  return std::move(*value);
}

#define PUNA_READABLE_AS(T)                                            \
  template std::optional<T> Metadata::find<T>(std::string_view) const; \
  template T Metadata::get<T>(std::string_view) const
PUNA_READABLE_AS(int64_t);
PUNA_READABLE_AS(double);
PUNA_READABLE_AS(bool);
PUNA_READABLE_AS(std::string);
PUNA_READABLE_AS(std::vector<int64_t>);
PUNA_READABLE_AS(std::vector<double>);
PUNA_READABLE_AS(std::vector<bool>);

const std::vector<std::string>* Metadata::find_strings(std::string_view key) const {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return nullptr;
  const auto* strings = std::get_if<std::vector<std::string>>(&entry->second);
  if (strings == nullptr) fail("the setting {} should be an array of strings, but is {}", key, describe(entry->second));
  return strings;
}

void Metadata::set(std::string key, MetadataValue value) {
  entries_.insert_or_assign(std::move(key), std::move(value));
}

void Metadata::erase(std::string_view key) { entries_.erase(std::string(key)); }

std::string describe(const MetadataValue& value, size_t most_items) {
  return std::visit([&](const auto& stored) { return describe_stored(stored, most_items); }, value);
}

}  // namespace puna
