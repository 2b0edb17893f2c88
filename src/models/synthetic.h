#pragma once

#include <string_view>

#include "formats/checkpoint.h"

namespace puna {

/// A model of a published shape with random weights and no tokenizer, from "SHAPE:TYPE" such as "llama-1b:Q4_K_M".
/// An unknown name fails with a UsageError that lists the known ones.
Checkpoint synthetic_model(std::string_view description);

}  // namespace puna
