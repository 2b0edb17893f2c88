#pragma once

#include <string>
#include <vector>

#include "program/program.h"

namespace puna {

/// Builds a Program. Each `add` checks the op's shapes, makes its outputs and returns them:
///
///   Value normed = recorder.add(Norm{.input = hidden, .weight = weight, .epsilon = 1e-5F});
///
/// An op that passes these checks cannot make a kernel read or write out of bounds.
class Recorder {
 public:
  /// `context` is the most tokens that a sequence can hold, which sizes the block tables.
  explicit Recorder(size_t context, Program start = {}) : context_(context), program_(std::move(start)) {}

  // The inputs that the engine fills at each step.
  Value tokens() { return input("tokens", Rows::tokens, 1); }
  Value positions() { return input("positions", Rows::tokens, 1); }
  Value segments() { return input("segments", Rows::tokens, 1); }
  Value output_rows() { return input("output_rows", Rows::outputs, 1); }
  /// The same name gives the same value.
  Value input(const std::string& name, Rows rows, size_t width);
  void output(const std::string& name, Value value);

  Stream stream(const StreamShape& shape);
  void attend_both_ways() { program_.is_causal = false; }
  void start_replies_with(Token token) { program_.reply_start = token; }
  /// The same stream, in which rows see the keys that another input of places gives them.
  Stream seen_from(Stream stream, const std::string& places_name);
  /// Of the ops from here on.
  void set_stage(Stage stage) { stage_ = stage; }

  Value add(Embed op);
  Value add(Norm op);
  std::vector<Value> add(Linear op);
  Value add(GatedLinear op);
  Value add(HeadLinear op);
  Value add(RopeAngles op);
  Value add(Rotate op);
  Value add(StoreKeys op);
  Value add(ChooseKeys op);
  Value add(Attention op);
  /// Returns the op with its `output` and `log_totals`.
  Attention add_with_totals(Attention op);
  /// Returns the op with its `choices` and `shares`.
  Route add(Route op);
  Value add(Experts op);
  /// These five declare their own fixed stream.
  Value add(CausalConvolution op);
  Value add(SelectiveScan op);
  Value add(DeltaRule op);
  Value add(KeyValueScan op);
  Value add(Summarize op);
  Value add(Sinkhorn op);
  Value add(Blend op);
  Value add(SelectColumns op);
  Value add(SelectRows op);
  Value add(Activate op);
  Value add(SoftCap op);
  Value add(Clamp op);
  Value add(Combine op);
  Value add(Largest op);
  /// A Linear of one projection.
  Value project(Value input, Projection projection);

  Program finish() && { return std::move(program_); }

 private:
  template <typename Kind>
  Value append(Kind op, Rows rows, size_t width);
  void append(Op op);
  /// The op that wrote a value, which must be of this kind.
  template <typename Kind>
  const Kind& writer_of(const Value& value) const;
  Value new_value(Rows rows, size_t width) { return program_.new_value(rows, width, stage_); }
  Value places(const std::string& name) { return input(name, Rows::tokens, sizeof(Place) / sizeof(int32_t)); }

  size_t context_;
  Program program_;
  Stage stage_ = Stage::main;
};

}  // namespace puna
