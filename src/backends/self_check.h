#pragma once

#include "program/device.h"

namespace puna {

/// Runs a tiny layer on the device, as a prompt and then token by token. Fails unless the reference agrees.
void check_against_reference(Device& device);

}  // namespace puna
