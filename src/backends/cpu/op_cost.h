#pragma once

#include "program/device.h"
#include "program/profile.h"

namespace puna::cpu {

/// Of an op whose inputs are in place. It is nothing for those that are neither products nor attention.
OpCost op_cost(const Op& op, const Device& device, const Bindings& bindings, const RowCounts& rows);

}  // namespace puna::cpu
