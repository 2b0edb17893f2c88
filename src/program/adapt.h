#pragma once

#include <set>

#include "program/program.h"

namespace puna {

/// Adds the ops for the updates of a program's matrices and tables. Each row has its own scale for each of the
/// `adapters`, in the input "adapter_scales". Gives the `down` of each update that has had an effect.
std::set<Weight> add_updates(Program& program, size_t adapters);

}  // namespace puna
