#pragma once

#include <cstdint>
#include <string>

#include "tools/bench.h"

namespace puna {

/// llama-bench's output formats, with its fields. Results are given out one by one, as they are measured.
class BenchReport {
 public:
  enum class Format : uint8_t { none, markdown, csv, json, json_lines, sql };

  /// A table shows the batch sizes only when asked, as they are seldom varied.
  BenchReport(Format format, bool shows_batches) : format_(format), shows_batches_(shows_batches) {}

  /// The text for one more result, with any heading.
  std::string add(const BenchResult& result);
  std::string finish() const;

 private:
  Format format_;
  bool shows_batches_;
  bool is_first_ = true;
};

}  // namespace puna
