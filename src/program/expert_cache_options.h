#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace puna {

/// Totals of any number of caches, for any thread to read. An expert counts once in a step, however many rows chose it.
struct ExpertCacheCounts {
  std::atomic<uint64_t> hits = 0;
  std::atomic<uint64_t> uploads = 0;
  std::atomic<uint64_t> left_to_host = 0;
  std::atomic<uint64_t> uploaded_bytes = 0;
  std::atomic<uint64_t> capacity_bytes = 0;  // of those that exist now
};

/// For the experts that stay on the host, of which a GPU keeps the most used.
struct ExpertCacheOptions {
  std::optional<size_t> bytes;      // by default, what the GPU has left when all else is loaded
  std::optional<double> cpu_share;  // of a full cache's misses; by default, from the speeds that it measures
  std::shared_ptr<ExpertCacheCounts> counts;
};

}  // namespace puna
