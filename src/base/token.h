#pragma once

#include <cstdint>

namespace puna {

/// An index into a model's vocabulary.
using Token = int32_t;

}  // namespace puna
