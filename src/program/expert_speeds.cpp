#include "program/expert_speeds.h"

#include <algorithm>
#include <span>

namespace puna {
namespace {

// In layers with misses.
constexpr size_t timing_interval = 256;
constexpr size_t stale_age = 4 * timing_interval;

}  // namespace

void ExpertSpeeds::Recent::add(size_t bytes, Seconds time) {
  samples_[count_++ % kept] = time.count() / static_cast<double>(bytes);
  std::array copy = samples_;
  const std::span known = std::span(copy).first(std::min(count_, kept));
  const auto middle = known.begin() + (std::ssize(known) - 1) / 2;
  std::ranges::nth_element(known, middle);
  median_ = *middle;
}

bool ExpertSpeeds::wants_upload_timed() const {
  return upload_.count() < Recent::kept || computes_since_upload_ >= timing_interval;
}

ExpertPolicy::Costs ExpertSpeeds::costs(size_t expert_bytes) const {
  const auto bytes = static_cast<double>(expert_bytes);
  const bool knows_host = compute_.count() >= Recent::kept && layers_without_host_ < stale_age;
  const double compute = knows_host ? compute_.median() * bytes : 0;
  if (computes_since_upload_ >= stale_age) return {.compute = compute};
  return {compute, upload_.median() * bytes, staging_.median() * bytes};
}

void ExpertSpeeds::add_compute(size_t bytes, Seconds time) {
  compute_.add(bytes, time);
  ++computes_since_upload_;
  layers_without_host_ = 0;
}

void ExpertSpeeds::add_upload(size_t bytes, Seconds staging, Seconds whole) {
  staging_.add(bytes, staging);
  upload_.add(bytes, whole);
  computes_since_upload_ = 0;
}

}  // namespace puna
