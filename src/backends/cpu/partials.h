#pragma once

#include <cmath>

#include "backends/cpu/step.h"

namespace puna::cpu {

/// Arrays of PartialAttention in scratch memory.
class Partials {
 public:
  Partials(size_t count, size_t width, Scratch& scratch)
      : width_(width), headers_(scratch.take<PartialAttention>(1, count)), values_(scratch.take<float>(width, count)) {}

  /// Over no keys, or only a sink.
  PartialAttention& reset(size_t index, const float* sink) const {
    std::fill_n(values_[index], width_, 0.0F);
    return *headers_[index] = {sink != nullptr ? *sink : -INFINITY, sink != nullptr ? 1.0F : 0.0F, values_[index]};
  }
  PartialAttention& for_writing(size_t index) const { return *headers_[index] = {.values = values_[index]}; }
  PartialAttention& operator[](size_t index) const { return *headers_[index]; }

 private:
  size_t width_;
  Scratch::Part<PartialAttention> headers_;
  Scratch::Part<float> values_;
};

/// Where an Attention's results go.
class AttentionResults {
 public:
  AttentionResults(const Attention& op, const StepContext& context)
      : size_(op.stream.shape.value_size), output_(op.output, context), log_totals_(op.log_totals, context) {}

  void write(size_t row, size_t head, const PartialAttention& merged) const {
    float* output = output_[row] + head * size_;
    const float scale = 1 / merged.total;
    for (size_t column = 0; column < size_; ++column) output[column] = merged.values[column] * scale;
    if (log_totals_.width() > 0) log_totals_[row][head] = merged.highest + std::log(merged.total);
  }

 private:
  size_t size_;
  RowsOf<> output_;
  RowsOf<> log_totals_;
};

}  // namespace puna::cpu
