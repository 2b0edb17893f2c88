#pragma once

#include <functional>
#include <vector>

#include "server/service.h"

namespace puna::server {

/// Both do nothing without a folder to save in. A file that cannot be read costs only a warning.
void restore_cache(Service& service);
void save_cache(const Service& service, Scheduler& scheduler);

/// Computes the states of these prompts into the cache, one at a time so that requests are hardly held up. It is
/// called on the engine's thread, as is `done`.
void recompute(Scheduler& scheduler, std::vector<std::vector<Token>> prompts, std::function<void(const JobEnd&)> done);

}  // namespace puna::server
