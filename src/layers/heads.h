#pragma once

#include "layers/network.h"

namespace puna {

struct Heads {
  size_t count = 0;
  size_t key_count = 0;  // divides `count`
  size_t key_size = 0;
  size_t value_size = 0;
};

/// Blocks with a window may have heads of another size.
Heads read_heads(const Scope& block, bool has_window = false);

size_t read_key_size(const Settings& settings, bool has_window = false);

/// The cache of such heads.
Stream declare_stream(const Scope& block, const Heads& heads, size_t window = 0);

}  // namespace puna
