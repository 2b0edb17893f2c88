#pragma once

#include <functional>

#include "base/log.h"

namespace puna::log {

/// Gets one message at a time, on the thread that logs it. It must not log.
using Receiver = std::function<void(Level level, const std::string& message)>;

/// Takes the place of standard error, unless it is empty. The earlier one is not called after this returns.
void set_receiver(Receiver receiver);
bool has_receiver();

}  // namespace puna::log
