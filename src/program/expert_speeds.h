#pragma once

#include <array>
#include <cstddef>

#include "base/units.h"
#include "program/expert_policy.h"

namespace puna {

/// What the host and the bus have lately taken for a byte of an expert. The caller reads the clock.
class ExpertSpeeds {
 public:
  /// To time an upload the host must wait for it, so only a few are timed.
  bool wants_upload_timed() const;
  /// What has hardly been timed, or not for long, costs nothing, so that it is tried.
  ExpertPolicy::Costs costs(size_t expert_bytes) const;

  void add_compute(size_t bytes, Seconds time);
  /// For a layer whose misses were all uploaded.
  void skip_compute() { ++layers_without_host_; }
  /// `staging` is the time until the calls had returned.
  void add_upload(size_t bytes, Seconds staging, Seconds whole);

 private:
  /// A median, since a first launch or a busy machine makes single times many times longer.
  class Recent {
   public:
    static constexpr size_t kept = 7;

    void add(size_t bytes, Seconds time);
    size_t count() const { return count_; }
    double median() const { return median_; }

   private:
    std::array<double, kept> samples_{};
    size_t count_ = 0;
    double median_ = 0;
  };

  Recent compute_;
  Recent staging_;
  Recent upload_;
  size_t computes_since_upload_ = 0;
  size_t layers_without_host_ = 0;
};

}  // namespace puna
