#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>

#include "engine/engine_thread.h"
#include "program/expert_cache_options.h"
#include "runtime/generation.h"

namespace puna::server {

/// Totals over finished replies. Any thread may call it.
class Metrics {
 public:
  void record(const Usage& usage);
  Usage total() const;
  /// For each load of the model to count into.
  const std::shared_ptr<ExpertCacheCounts>& expert_cache() const { return expert_cache_; }
  /// In Prometheus's text format.
  std::string render(const EngineStatus& engine, size_t pool_capacity_bytes) const;

 private:
  struct Histogram {
    static constexpr std::array bounds = {0.005, 0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                          1.0,   2.5,  5.0,   10.0, 30.0, 60.0, 300.0};

    void add(Seconds time);
    std::string render(std::string_view name, std::string_view help) const;

    std::array<size_t, bounds.size()> counts{};
    size_t total = 0;
    Seconds sum{};
  };

  mutable std::mutex mutex_;
  std::shared_ptr<ExpertCacheCounts> expert_cache_ = std::make_shared<ExpertCacheCounts>();
  Usage total_;
  size_t generation_steps_ = 0;
  Histogram queue_;
  Histogram first_token_;
  Histogram each_token_;
  Histogram whole_;
};

}  // namespace puna::server
