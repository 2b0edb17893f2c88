#pragma once

#include <span>

#include "program/device.h"

namespace puna::reference {

/// The meaning of every op, as plain loops with sums in double precision. State is kept as floats, and a paged
/// block holds, for each token, its keys and then its values.
class Interpreter {
 public:
  Interpreter(const Bindings& bindings, const RowCounts& rows) : bindings_(bindings), rows_(rows) {}

  void operator()(const Embed& op) const;
  void operator()(const Norm& op) const;
  void operator()(const Linear& op) const;
  void operator()(const GatedLinear& op) const;
  void operator()(const HeadLinear& op) const;
  void operator()(const RopeAngles& op) const;
  void operator()(const Rotate& op) const;
  void operator()(const StoreKeys& op) const;
  void operator()(const ChooseKeys& op) const;
  void operator()(const Attention& op) const;
  void operator()(const Route& op) const;
  void operator()(const Experts& op) const;
  void operator()(const CausalConvolution& op) const;
  void operator()(const SelectiveScan& op) const;
  void operator()(const DeltaRule& op) const;
  void operator()(const KeyValueScan& op) const;
  void operator()(const Summarize& op) const;
  void operator()(const Sinkhorn& op) const;
  void operator()(const Blend& op) const;
  void operator()(const SelectColumns& op) const;
  void operator()(const SelectRows& op) const;
  void operator()(const Activate& op) const;
  void operator()(const SoftCap& op) const;
  void operator()(const Clamp& op) const;
  void operator()(const Combine& op) const;
  void operator()(const Largest& op) const;

 private:
  size_t count(const Value& value) const { return rows_[value.rows]; }

  /// Empty for a value that is left out.
  template <typename Element = float>
  std::span<Element> row(const Value& value, size_t index) const {
    return {bindings_.at<Element>(value) + index * value.width, value.width};
  }
  std::span<float> all(const Value& value) const { return {bindings_.at(value), count(value) * value.width}; }

  const Bindings& bindings_;
  RowCounts rows_;
};

}  // namespace puna::reference
