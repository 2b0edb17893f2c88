#pragma once

#include <set>

#include "tools/importance.h"

namespace puna {

/// Leaves out some blocks, with their entries in the settings that list one for each, and numbers the others anew.
/// Fails if one of those would then not work as it did.
void prune_blocks(const std::set<size_t>& blocks, Checkpoint& checkpoint, Importance& importance);

}  // namespace puna
