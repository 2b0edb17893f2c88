#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "backends/cpu/weights.h"
#include "backends/host_memory.h"

namespace puna::cpu {

using Worker = ThreadPool::Worker;

/// Memory that the steps of a device use in turn. Each step lays out its own parts from the start.
class Scratch {
 public:
  /// An array that exists once the segment has all its steps.
  template <typename Element>
  class Part {
   public:
    Part() = default;
    Part(const Pages& memory, size_t offset, size_t stride) : memory_(&memory), offset_(offset), stride_(stride) {}

    /// For a part with several copies, such as one for each worker.
    Element* operator[](size_t copy) const {
      return reinterpret_cast<Element*>(memory_->data() + offset_ + copy * stride_);
    }
    Element* data() const { return (*this)[0]; }

   private:
    const Pages* memory_ = nullptr;
    size_t offset_ = 0;
    size_t stride_ = 0;
  };

  template <typename Element>
  Part<Element> take(size_t count, size_t copies = 1) {
    // An odd number of lines keeps neighbouring copies out of each other's cache sets.
    const size_t stride = (divide_up(count * sizeof(Element), cache_line) | 1) * cache_line;
    const size_t offset = std::exchange(taken_, taken_ + copies * stride);
    most_ = std::max(most_, taken_);
    return {memory_, offset, stride};
  }

  void begin_step() { taken_ = 0; }
  void allocate() {
    if (most_ > memory_.size()) memory_ = Pages(most_);
  }

 private:
  Pages memory_;
  size_t taken_ = 0;
  size_t most_ = 0;
};

/// What steps are made from. All of it outlives them.
struct StepContext {
  const Kernels& kernels;
  const Bindings& bindings;
  const Weights& weights;
  Scratch& scratch;
  size_t threads;

  size_t capacity(const Value& value) const { return bindings.capacity[value.rows]; }
};

/// One op, with its addresses found. All workers run it together, and it is done when they return.
class Step {
 public:
  virtual ~Step() = default;
  virtual void run(Worker& worker, const RowCounts& rows) const = 0;
};

std::unique_ptr<Step> make_step(const Embed& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Norm& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Linear& op, const StepContext& context);
std::unique_ptr<Step> make_step(const GatedLinear& op, const StepContext& context);
std::unique_ptr<Step> make_step(const HeadLinear& op, const StepContext& context);
std::unique_ptr<Step> make_step(const RopeAngles& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Rotate& op, const StepContext& context);
std::unique_ptr<Step> make_step(const StoreKeys& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Attention& op, const StepContext& context);
std::unique_ptr<Step> make_step(const ChooseKeys& op, const StepContext& context);
/// For attention over chosen keys.
std::unique_ptr<Step> make_sparse_step(const Attention& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Route& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Experts& op, const StepContext& context);
std::unique_ptr<Step> make_step(const CausalConvolution& op, const StepContext& context);
std::unique_ptr<Step> make_step(const SelectiveScan& op, const StepContext& context);
std::unique_ptr<Step> make_step(const DeltaRule& op, const StepContext& context);
std::unique_ptr<Step> make_step(const KeyValueScan& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Summarize& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Sinkhorn& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Blend& op, const StepContext& context);
std::unique_ptr<Step> make_step(const SelectColumns& op, const StepContext& context);
std::unique_ptr<Step> make_step(const SelectRows& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Activate& op, const StepContext& context);
std::unique_ptr<Step> make_step(const SoftCap& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Clamp& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Combine& op, const StepContext& context);
std::unique_ptr<Step> make_step(const Largest& op, const StepContext& context);

/// Past 20, it equals its argument in single precision, and the exponential would soon overflow.
inline float softplus(float x) { return x > 20 ? x : std::log1p(std::exp(x)); }

/// The rows of a value. Each is null for a value that is left out.
template <typename Element = float>
class RowsOf {
 public:
  RowsOf(const Value& value, const StepContext& context)
      : first_(context.bindings.at<Element>(value)), width_(value.width) {}
  Element* operator[](size_t row) const { return first_ + row * width_; }
  size_t width() const { return width_; }

 private:
  Element* first_;
  size_t width_;
};

/// A small weight, decoded. Its data is null for one that is left out.
class Vector {
 public:
  explicit Vector(const Weight& weight) : values_(weight ? weight->to_floats() : std::vector<float>()) {}
  const float* from(size_t index) const { return values_.empty() ? nullptr : &values_[index]; }
  float operator[](size_t index) const { return values_[index]; }

 private:
  std::vector<float> values_;
};

/// Consecutive rows of one sequence.
struct Run {
  size_t first;
  size_t end;
};

/// Cuts a step's rows at each new sequence, where the index reaches a multiple of `alignment`, and after `most_rows`.
/// It is cheaper for every worker to do this than to wait for one.
class Runs {
 public:
  explicit Runs(const StepContext& context)
      : runs_(context.scratch.take<Run>(context.bindings.capacity.tokens, context.threads)) {}

  std::span<const Run> find(const Worker& worker, const StreamView& view, size_t rows, size_t alignment = SIZE_MAX,
                            size_t most_rows = SIZE_MAX) const {
    Run* runs = runs_[worker.index()];
    size_t count = 0;
    for (size_t row = 0; row < rows; ++row) {
      const Place& place = view.place(row);
      if (row == 0 || place.sequence != view.place(row - 1).sequence || row - runs[count - 1].first == most_rows ||
          (place.index != view.place(row - 1).index && static_cast<size_t>(place.index) % alignment == 0)) {
        runs[count++].first = row;
      }
      runs[count - 1].end = row + 1;
    }
    return {runs, count};
  }

 private:
  Scratch::Part<Run> runs_;
};

}  // namespace puna::cpu
