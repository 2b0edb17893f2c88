#pragma once

#include <algorithm>
#include <utility>

#include "backends/cuda/weights.h"

namespace puna::cuda {

/// Turns ops into launches, for one set of row counts. With bindings that have no addresses it launches nothing, and
/// only adds up the scratch memory, so that no second formula has to agree with the ops.
class Encoder {
 public:
  /// What an op may take for the parts of a result, when it splits its work to fill the card.
  static constexpr size_t split_bytes = size_t{8} << 20;

  Encoder(Gpu& gpu, const Weights& weights, const Bindings& bindings, const RowCounts& rows)
      : weights(weights), gpu_(gpu), bindings_(bindings), rows_(rows) {}

  void add(const Op& op);
  size_t scratch_bytes() const { return most_scratch_; }

  const RowCounts& rows() const { return rows_; }
  size_t rows(const Value& value) const { return rows_[value.rows]; }
  size_t multiprocessors() const { return gpu_.multiprocessors(); }

  template <typename Element = float>
  Element* at(const Value& value, size_t column = 0) const {
    return is_survey() ? nullptr : bindings_.at<Element>(value) + column;
  }
  StreamBlocks blocks(const Stream& stream) const;
  Matrix matrix(const Weight& weight) const;
  /// Null for a weight that the card holds itself.
  const LentMatrix* lent(const Weight& weight) const;

  /// Scratch memory until the end of the op.
  template <typename Element>
  Element* take(size_t count) {
    const size_t offset = std::exchange(scratch_, scratch_ + round_up(count * sizeof(Element), memory_alignment));
    most_scratch_ = std::max(most_scratch_, scratch_);
    return is_survey() ? nullptr : reinterpret_cast<Element*>(bindings_.scratch + offset);
  }
  /// Launches run in order, so later ones may use again what was taken since there was this much in use.
  size_t scratch_in_use() const { return scratch_; }
  void give_back_scratch(size_t kept) { scratch_ = kept; }
  /// As `take`, for the parts of a result. Fewer rows get more parts, and must find room too.
  float* take_parts(size_t count) { return take<float>(std::max(count, split_bytes / sizeof(float))); }

  template <typename Arguments>
  void launch(Arguments arguments, const LaunchShape& shape, int variant = -1) {
    if (!is_survey()) gpu_.launch(Arguments::kernel, variant, shape, &arguments);
  }
  /// With a thread for each of `count` elements.
  template <typename Arguments>
  void launch_elements(const Arguments& arguments) {
    constexpr size_t threads = 256;
    launch(arguments, {.x = divide_up(arguments.count, threads), .threads = threads});
  }

  const Weights& weights;

 private:
  bool is_survey() const { return bindings_.values.empty(); }

  Gpu& gpu_;
  const Bindings& bindings_;
  RowCounts rows_;
  size_t scratch_ = 0;
  size_t most_scratch_ = 0;
};

/// Kernels count in 32 bits, and the device supports no op whose sizes need more.
inline int to_int(size_t size) { return static_cast<int>(size); }
/// Whole warps for so many items, up to a limit.
inline size_t threads_for(size_t items, size_t most) { return std::min(round_up(items, warp_lanes), most); }

/// The bytes of a key head in a page.
size_t head_bytes(const StreamShape& shape);

void encode(const Embed& op, Encoder& encoder);
void encode(const Norm& op, Encoder& encoder);
void encode(const Linear& op, Encoder& encoder);
void encode(const GatedLinear& op, Encoder& encoder);
void encode(const HeadLinear& op, Encoder& encoder);
void encode(const RopeAngles& op, Encoder& encoder);
void encode(const Rotate& op, Encoder& encoder);
void encode(const StoreKeys& op, Encoder& encoder);
void encode(const ChooseKeys& op, Encoder& encoder);
void encode(const Attention& op, Encoder& encoder);
void encode(const Route& op, Encoder& encoder);
void encode(const Experts& op, Encoder& encoder);
void encode(const CausalConvolution& op, Encoder& encoder);
void encode(const SelectiveScan& op, Encoder& encoder);
void encode(const DeltaRule& op, Encoder& encoder);
void encode(const KeyValueScan& op, Encoder& encoder);
void encode(const Summarize& op, Encoder& encoder);
void encode(const Sinkhorn& op, Encoder& encoder);
void encode(const Blend& op, Encoder& encoder);
void encode(const SelectColumns& op, Encoder& encoder);
void encode(const SelectRows& op, Encoder& encoder);
void encode(const Activate& op, Encoder& encoder);
void encode(const SoftCap& op, Encoder& encoder);
void encode(const Clamp& op, Encoder& encoder);
void encode(const Combine& op, Encoder& encoder);
void encode(const Largest& op, Encoder& encoder);

}  // namespace puna::cuda
