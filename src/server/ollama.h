#pragma once

#include <chrono>

#include "server/visit.h"

// What Ollama's routes share.
namespace puna::server {

/// The named model, with the request's `keep_alive` applied to it.
ModelPool::Model ollama_model(const Visit& visit, const Field& body);
bool is_kept_no_time(const Field& body);

/// "2025-01-31T12:00:00.000000Z"
std::string format_time(std::chrono::system_clock::time_point time);
int64_t nanoseconds(Seconds time);

}  // namespace puna::server
