#include "layers/heads.h"

#include "base/error.h"

namespace puna {

Heads read_heads(const Settings& settings) {
  const size_t count = settings.count("attention.head_count");
  const size_t key_count = settings.count("attention.head_count_kv", {.fallback = count});
  if (count % key_count != 0) {
    fail("the setting {} should divide the {} heads, but is {}", settings.name("attention.head_count_kv"), count,
         key_count);
  }
  const CountRule size{.fallback = settings.count("embedding_length") / count, .most = most_head_columns};
  return {.count = count,
          .key_count = key_count,
          .key_size = settings.count("attention.key_length", size),
          .value_size = settings.count("attention.value_length", size)};
}

}  // namespace puna
