#include <algorithm>
#include <utility>

#include "program/passes.h"

namespace puna {
namespace {

/// The plain form of one op. It keeps the op's outputs, so the ops that follow need no change.
class Expansion {
 public:
  explicit Expansion(Program& program) : program_(program) {}

  std::vector<Op> of(const Op& op) && {
    std::visit([this](const auto& kind) { add(kind); }, op);
    return std::move(ops_);
  }

 private:
  template <typename Plain>
  void add(const Plain& op) {
    ops_.emplace_back(op);
  }

  void add(const Norm& op) { add_with_residual(op); }
  void add(const Experts& op) { add_with_residual(op); }

  void add(const Linear& op) {
    for (const Projection& fused : op.projections) {
      const Value activated = fused.residual ? like(fused.output) : fused.output;
      const Value product = fused.activation == Activation::none ? activated : like(fused.output);
      ops_.emplace_back(Linear{op.input, {{.weight = fused.weight, .bias = fused.bias, .output = product}}});
      if (fused.activation != Activation::none) add(Activate{product, fused.activation, 1, activated});
      if (fused.residual) add(Combine{.left = fused.residual, .right = activated, .output = fused.output});
    }
  }

  void add(const GatedLinear& op) {
    // No plain op bounds what a gate multiplies.
    if (op.activation >= first_bounded) return add<GatedLinear>(op);
    const Projection gate{.weight = op.gate, .activation = op.activation, .output = like(op.output)};
    const Projection up{.weight = op.up, .output = like(op.output)};
    add(Linear{op.input, {gate, up}});
    add(Combine{gate.output, up.output, Arithmetic::multiply, nullptr, op.output});
  }

  template <typename Fused>
  void add_with_residual(Fused op) {
    const Value residual = std::exchange(op.residual, {});
    const Value output = op.output;
    if (residual) op.output = like(output);
    ops_.emplace_back(op);
    if (residual) add(Combine{.left = residual, .right = op.output, .output = output});
  }

  Value like(const Value& value) { return program_.new_value(value.rows, value.width, value.stage); }

  Program& program_;
  std::vector<Op> ops_;
};

}  // namespace

std::vector<Op> plain_form(Program& program, const Op& op) { return Expansion(program).of(op); }

void expand_fused_ops(Program& program, const Device& preferred) {
  const auto supported = [&](const Op& op) { return preferred.supports(op); };
  for (Op& op : std::exchange(program.ops, {})) {
    const std::vector<Op> plain = supported(op) ? std::vector<Op>() : plain_form(program, op);
    if (plain.empty() || !std::ranges::all_of(plain, supported)) {
      program.ops.push_back(std::move(op));
    } else {
      program.ops.insert(program.ops.end(), plain.begin(), plain.end());
    }
  }
}

}  // namespace puna
