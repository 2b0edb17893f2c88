#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

namespace puna {

/// Totals of any number of caches, for any thread to read. An expert counts once in a step, however many rows chose it.
struct ExpertCacheCounts {
  std::atomic<uint64_t> hits = 0;
  std::atomic<uint64_t> uploads = 0;
  std::atomic<uint64_t> left_to_host = 0;
  std::atomic<uint64_t> uploaded_bytes = 0;
  std::atomic<uint64_t> capacity_bytes = 0;  // that those which exist now have taken
};

/// For the experts that stay on the host, of which a GPU keeps the most used.
struct ExpertCacheOptions {
  std::optional<size_t> bytes;      // by default it grows, as its speeds make that pay, into what the GPU has left
  std::optional<double> cpu_share;  // of a full cache's misses; by default, from the speeds that it measures
  std::shared_ptr<ExpertCacheCounts> counts;
  std::function<std::chrono::steady_clock::time_point()> clock = std::chrono::steady_clock::now;  // for those speeds
};

}  // namespace puna
