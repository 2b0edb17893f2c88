#pragma once

#include <functional>

#include "program/device.h"
#include "program/profile.h"

namespace puna {

/// Of an op whose inputs are in place, where `read` finds one for the host. It is nothing for ops that are neither
/// products nor attention.
OpCost op_cost(const Op& op, const Device& device, const RowCounts& rows,
               const std::function<const std::byte*(const Value&)>& read);

}  // namespace puna
