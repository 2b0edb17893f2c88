#include "layers/heads.h"

#include "base/error.h"

namespace puna {
namespace {

size_t read_size(const Settings& settings, const std::string& key, bool has_window) {
  const std::string own = has_window && settings.find(key + "_swa") != nullptr ? key + "_swa" : key;
  if (settings.find(own) != nullptr) return settings.count(own, {.most = most_head_columns});
  const size_t usual = settings.count("embedding_length") / settings.count_of_block("attention.head_count", 0);
  return settings.count(own, {.fallback = usual, .most = most_head_columns});
}

}  // namespace

size_t read_key_size(const Settings& settings, bool has_window) {
  return read_size(settings, "attention.key_length", has_window);
}

Heads read_heads(const Scope& block, bool has_window) {
  const Settings& settings = block.settings();
  const size_t count = block.count("attention.head_count");
  const size_t key_count = block.count("attention.head_count_kv", {.fallback = count});
  if (count % key_count != 0) {
    fail("the setting {} should divide the {} heads, but is {}", settings.name("attention.head_count_kv"), count,
         key_count);
  }
  return {.count = count,
          .key_count = key_count,
          .key_size = read_key_size(settings, has_window),
          .value_size = read_size(settings, "attention.value_length", has_window)};
}

Stream declare_stream(const Scope& block, const Heads& heads, size_t window) {
  // A window that no sequence outgrows is no window, and without one a sequence can be cut back to any length.
  return block.recorder().stream({.key_heads = heads.key_count,
                                  .key_size = heads.key_size,
                                  .value_size = heads.value_size,
                                  .window = window < block.context() ? window : 0,
                                  .types = block.cache_types()});
}

}  // namespace puna
