#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace puna {

/// GGUF's value types, each alone or as an array. The width is kept because llama.cpp checks it when it reads.
template <typename... Scalars>
using ScalarsOrArrays = std::variant<Scalars..., std::vector<Scalars>...>;
using MetadataValue = ScalarsOrArrays<uint8_t, int8_t, uint16_t, int16_t, uint32_t, int32_t, float, bool, std::string,
                                      uint64_t, int64_t, double>;

/// A checkpoint's settings, or a JSON settings file with its nested keys joined by dots.
///
/// `find` and `get` take int64_t (from any integer), double (from any number), bool, std::string, and
/// std::vector of int64_t, double or bool. A value of another kind fails, naming the key.
class Metadata {
 public:
  template <typename T>
  std::optional<T> find(std::string_view key) const;
  /// Fails when the key is missing.
  template <typename T>
  T get(std::string_view key) const;
  template <typename T>
  T get(std::string_view key, T fallback) const {
    return find<T>(key).value_or(std::move(fallback));
  }
  /// An array of strings, without a copy, since vocabularies are large. Null when the key is missing.
  const std::vector<std::string>* find_strings(std::string_view key) const;

  bool contains(std::string_view key) const { return entries_.contains(key); }
  void set(std::string key, MetadataValue value);
  void erase(std::string_view key);
  const std::map<std::string, MetadataValue, std::less<>>& entries() const { return entries_; }

 private:
  std::map<std::string, MetadataValue, std::less<>> entries_;
};

/// The value on one line, with long strings and arrays shortened.
std::string describe(const MetadataValue& value, size_t most_items = 6);

}  // namespace puna
