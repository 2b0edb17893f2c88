#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/metadata.h"

namespace puna {

inline constexpr size_t most_blocks = 1024;
inline constexpr size_t most_head_columns = size_t{1} << 14;
inline constexpr size_t most_experts = size_t{1} << 14;

struct CountRule {
  std::optional<size_t> fallback;  // without one, the setting must be there
  size_t least = 1;
  size_t most = size_t{1} << 30;  // so that a sum of products of two counts cannot overflow
};

/// Checked reads of the keys under a prefix, such as "llama.". It remembers which ones were asked for.
class Settings {
 public:
  /// The metadata outlives this.
  Settings(const Metadata& metadata, std::string prefix) : metadata_(metadata), prefix_(std::move(prefix)) {}

  size_t count(std::string_view key, const CountRule& rule = {}) const;
  /// The same, where the setting may also list a count for each block.
  size_t count_of_block(std::string_view key, size_t block, const CountRule& rule = {}) const;
  /// Finite and above zero.
  float positive(std::string_view key, std::optional<float> fallback = {}) const;
  /// The same, for the keys in which GGUF writes zero to mean that they are not set.
  std::optional<float> find_positive(std::string_view key) const;
  template <typename T>
  T get(std::string_view key, T fallback) const {
    return metadata_.get<T>(ask(key), std::move(fallback));
  }
  /// Empty when the key is missing.
  std::vector<double> numbers(std::string_view key) const { return get(key, std::vector<double>()); }
  /// Both are null when the key is missing.
  const MetadataValue* find(std::string_view key) const;
  const std::vector<std::string>* find_strings(std::string_view key) const { return metadata_.find_strings(ask(key)); }
  /// Whether any key starts with this text.
  bool has_any(std::string_view start) const;

  /// Fails when the key has any value but these, which are spelled as in "silu", "false", "1" or "[0, inf]".
  void allow_only(std::string_view key, std::initializer_list<std::string_view> values) const;
  bool was_asked(std::string_view key) const { return asked_.contains(name(key)); }

  /// The key with its prefix.
  std::string name(std::string_view key) const { return prefix_ + std::string(key); }
  /// The settings under a longer prefix.
  Settings under(std::string_view start) const { return {metadata_, name(start)}; }

 private:
  size_t checked(std::string_view key, int64_t value, const CountRule& rule) const;
  const std::string& ask(std::string_view key) const { return *asked_.insert(name(key)).first; }

  const Metadata& metadata_;
  std::string prefix_;
  mutable std::set<std::string> asked_;
};

}  // namespace puna
