#pragma once

#include "layers/settings.h"

namespace puna {

struct Heads {
  size_t count = 0;
  size_t key_count = 0;  // divides `count`
  size_t key_size = 0;
  size_t value_size = 0;
};

Heads read_heads(const Settings& settings);

}  // namespace puna
