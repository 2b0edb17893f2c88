#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/checkpoint.h"
#include "runtime/hardware.h"

namespace puna {

/// After `depth` tokens that are not timed: a prompt, and then tokens one at a time. Sampling is left out.
struct BenchCase {
  size_t prompt = 0;
  size_t generated = 0;
  size_t depth = 0;
  size_t sequences = 1;  // that do all this side by side
  size_t drafts = 0;     // that each step of generation checks as well, and drops
};

/// What stays the same while a model is loaded.
struct BenchSetup {
  std::string model_name;
  HardwareOptions hardware;
  std::string overrides;  // as the user wrote them
  /// Titles and values of the settings that a table shows only when they are given.
  std::vector<std::pair<std::string_view, std::string>> columns;
  size_t batch = 2048;
  size_t micro_batch = 512;  // a step takes the lesser of the two
  CacheTypes cache_types;
  bool profiles = false;
  size_t repetitions = 5;
  bool warm_up = true;
  std::chrono::seconds delay{0};  // before each case
};

struct BenchResult {
  BenchSetup setup;
  BenchCase test;
  std::string model_type;
  uint64_t model_bytes = 0;
  uint64_t model_parameters = 0;
  std::string instruction_set;
  std::string gpu_name;  // both are empty without one
  std::string gpu_model;
  size_t ranks = 1;
  std::string profile;  // a table, on request
  std::vector<std::chrono::nanoseconds> samples;
  /// For a case that only generates: the weights and state that it read in a second, and what memory can deliver.
  double read_rate = 0;
  double bandwidth = 0;

  size_t tokens() const { return (test.prompt + test.generated) * test.sequences; }
};

void run_benchmarks(const Checkpoint& checkpoint, const BenchSetup& setup, std::span<const BenchCase> cases,
                    const std::function<void(const BenchResult&)>& report);

}  // namespace puna
