#include <algorithm>
#include <utility>

#include "cluster/cutter.h"

// For each op, what it needs in order to compute some columns of its output. It may have to compute more.
namespace puna::cluster {
namespace {

Columns all_of(const Value& value) { return {0, value.width}; }

/// Consecutive heads share a key head, and an op has as many for each. So a member has some heads of one key head, or
/// all those of several.
Columns heads_for(const Columns& wanted_heads, const Columns& key_heads, size_t group) {
  return key_heads.size() == 1 && !wanted_heads.empty() ? wanted_heads : key_heads.times(group);
}

template <typename Kind>
void cut_kind(Kind op, Cutter& cutter) {
  if constexpr (ByColumn<Kind>) {
    const Columns columns = cutter.wanted(op.output);
    if (columns.empty()) return;
    cutter.take(op.input, columns);
    cutter.give(op.output, columns);
    cutter.add(op);
  } else {
    cutter.add_whole(op);
  }
}

/// Each member multiplies some columns of the input. An activation has to wait for the sum, and the residual for it.
void cut_terms(Linear op, const Columns& columns, Cutter& cutter) {
  cutter.take(op.input, columns);
  std::vector<Op> after;
  for (Projection& projection : op.projections) {
    projection.weight = cutter.weights().columns(projection.weight, columns);
    if (!cutter.is_leader()) projection.bias = nullptr;
    if (projection.activation != Activation::none) {
      Value residual = std::exchange(projection.residual, {});
      cutter.take(residual, all_of(residual));
      const Value output = std::exchange(projection.output, cutter.new_value(projection.output));
      const Value activated = residual ? cutter.new_value(output) : output;
      after.emplace_back(
          Activate{projection.output, std::exchange(projection.activation, Activation::none), 1, activated});
      if (residual) after.emplace_back(Combine{.left = residual, .right = activated, .output = output});
    }
    cutter.take_addend(projection.residual);
    cutter.give_terms(projection.output);
  }
  cutter.add(op);
  for (const Op& later : after) cutter.add(later);
}

void cut_kind(Linear op, Cutter& cutter) {
  if (const Columns* columns = cutter.own_terms(op.projections.front().output)) return cut_terms(op, *columns, cutter);
  std::erase_if(op.projections, [&](const Projection& projection) { return cutter.wanted(projection.output).empty(); });
  if (op.projections.empty()) return;
  cutter.take(op.input, all_of(op.input));
  for (Projection& projection : op.projections) {
    const Columns columns = cutter.wanted(projection.output);
    projection.weight = cutter.weights().rows(projection.weight, columns);
    projection.bias = cutter.weights().elements(projection.bias, columns);
    cutter.take(projection.residual, columns);
    cutter.give(projection.output, columns);
  }
  cutter.add(op);
}

void cut_kind(GatedLinear op, Cutter& cutter) {
  const Columns columns = cutter.wanted(op.output);
  if (columns.empty()) return;
  cutter.take(op.input, all_of(op.input));
  for (Weight* weight : {&op.gate, &op.up}) *weight = cutter.weights().rows(*weight, columns);
  cutter.give(op.output, columns);
  cutter.add(op);
}

void cut_kind(Experts op, Cutter& cutter) {
  const Columns* experts = cutter.own_terms(op.output);
  if (experts == nullptr) return cutter.add_whole(op);
  for (Value* input : {&op.input, &op.choices, &op.shares}) cutter.take(*input, all_of(*input));
  for (Weight* weight : {&op.gate, &op.up, &op.down, &op.gate_bias, &op.up_bias, &op.down_bias})
    *weight = cutter.weights().rows(*weight, *experts);
  op.first_expert = experts->runs().front().first;
  cutter.take_addend(op.residual);
  cutter.give_terms(op.output);
  cutter.add(op);
}

void cut_kind(HeadLinear op, Cutter& cutter) {
  const size_t size = op.weight->shape[1];
  const Columns heads = cutter.wanted(op.output).heads(size);
  if (heads.empty()) return;
  cutter.take(op.input, heads.times(op.weight->columns()));
  op.weight = cutter.weights().rows(op.weight, heads);
  cutter.give(op.output, heads.times(size));
  cutter.add(op);
}

void cut_kind(Norm op, Cutter& cutter) {
  const size_t size = op.output.width / op.groups;
  const Columns columns = cutter.wanted(op.output).heads(size).times(size);
  if (columns.empty()) return;
  for (Value* input : {&op.input, &op.residual}) cutter.take(*input, columns);
  for (Weight* weight : {&op.weight, &op.bias}) *weight = cutter.weights().elements(*weight, columns);
  op.groups = columns.size() / size;
  cutter.give(op.output, columns);
  cutter.add(op);
}

void cut_kind(Rotate op, Cutter& cutter) {
  const size_t size = op.output.width / op.heads;
  const Columns heads = cutter.wanted(op.output).heads(size);
  if (heads.empty()) return;
  cutter.take(op.input, heads.times(size));
  cutter.take(op.angles, all_of(op.angles));
  op.heads = heads.size();
  cutter.give(op.output, heads.times(size));
  cutter.add(op);
}

void cut_kind(StoreKeys op, Cutter& cutter) {
  const StreamShape shape = op.stream.shape;
  const size_t group = op.queries.width / shape.key_size / shape.key_heads;
  const Columns wanted = cutter.wanted(op.output).heads(shape.key_size);
  const Columns key_heads = cutter.keep_heads(op.stream, wanted.heads(group));
  if (key_heads.empty()) return;
  const Columns columns = heads_for(wanted, key_heads, group).times(shape.key_size);
  cutter.take(op.queries, columns);
  cutter.take(op.keys, key_heads.times(shape.key_size));
  cutter.take(op.values, key_heads.times(shape.value_size));
  cutter.take(op.angles, all_of(op.angles));
  cutter.give(op.output, columns);
  cutter.add(op);
}

void cut_kind(Attention op, Cutter& cutter) {
  const StreamShape shape = op.stream.shape;
  const size_t group = op.queries.width / shape.key_size / shape.key_heads;
  const Columns wanted = cutter.wanted(op.output).heads(shape.value_size) | cutter.wanted(op.log_totals);
  if (wanted.empty()) return;
  const Columns heads = heads_for(wanted, cutter.keep_heads(op.stream, wanted.heads(group)), group);
  cutter.take(op.queries, heads.times(shape.key_size));
  cutter.take(op.chosen, all_of(op.chosen));
  op.sinks = cutter.weights().elements(op.sinks, heads);
  op.distance_bias = cutter.weights().rows(op.distance_bias, heads);
  cutter.give(op.output, heads.times(shape.value_size));
  cutter.give(op.log_totals, heads);
  cutter.add(op);
}

void cut_kind(CausalConvolution op, Cutter& cutter) {
  const Columns columns = cutter.wanted(op.output);
  if (columns.empty()) return;
  cutter.take(op.input, columns);
  cutter.keep_floats(op.stream, (op.weight->columns() - 1) * columns.size());
  op.weight = cutter.weights().rows(op.weight, columns);
  op.bias = cutter.weights().elements(op.bias, columns);
  cutter.give(op.output, columns);
  cutter.add(op);
}

void cut_kind(SelectiveScan op, Cutter& cutter) {
  const size_t all_heads = op.steps.width;
  const size_t size = op.output.width / all_heads;
  const Columns wanted = cutter.wanted(op.output).heads(size);
  if (wanted.empty()) return;
  const Columns groups = wanted.heads(all_heads / op.groups);
  const Columns heads = heads_for(wanted, groups, all_heads / op.groups);
  const Columns b_and_c = groups.repeated(op.groups, 2).times(op.state_size);
  cutter.take(op.input, heads.times(size) | b_and_c.shifted(op.output.width));
  cutter.take(op.steps, heads);
  for (Weight* weight : {&op.step_bias, &op.decay, &op.skip})
    *weight = cutter.weights().elements(*weight, heads.times((*weight)->elements() / all_heads));
  op.groups = groups.size();
  cutter.keep_floats(op.stream, heads.size() * size * op.state_size);
  cutter.give(op.output, heads.times(size));
  cutter.add(op);
}

void cut_kind(DeltaRule op, Cutter& cutter) {
  const size_t all_heads = op.rates.width;
  const size_t size = op.output.width / all_heads;
  const size_t group = all_heads / op.key_heads;
  const Columns wanted = cutter.wanted(op.output).heads(size);
  if (wanted.empty()) return;
  Columns key_heads = op.is_tiled ? Columns() : wanted.heads(group);
  for (size_t tile = 0; op.is_tiled && tile < group; ++tile)
    key_heads = key_heads | wanted.within(tile * op.key_heads, op.key_heads);
  const Columns heads = op.is_tiled && key_heads.size() > 1 ? key_heads.repeated(op.key_heads, group)
                                                            : heads_for(wanted, key_heads, group);
  const Columns steps = heads.times(op.steps.width / all_heads);
  const Columns q_and_k = key_heads.repeated(op.key_heads, 2).times(op.key_size);
  cutter.take(op.input, q_and_k | heads.times(size).shifted(op.input.width - op.output.width));
  cutter.take(op.steps, steps);
  cutter.take(op.rates, heads);
  op.step_bias = cutter.weights().elements(op.step_bias, steps);
  op.decay = cutter.weights().elements(op.decay, heads);
  op.key_heads = key_heads.size();
  cutter.keep_floats(op.stream, heads.size() * size * op.key_size);
  cutter.give(op.output, heads.times(size));
  cutter.add(op);
}

void cut_kind(KeyValueScan op, Cutter& cutter) {
  const size_t size = op.output.width / op.heads;
  const Columns columns = cutter.wanted(op.output).heads(size).times(size);
  if (columns.empty()) return;
  for (Value* input : {&op.queries, &op.keys, &op.values, &op.steps, &op.erased, &op.rates})
    cutter.take(*input, columns);
  op.heads = columns.size() / size;
  cutter.keep_floats(op.stream, columns.size() * size);
  cutter.give(op.output, columns);
  cutter.add(op);
}

void cut_groups(SelectColumns op, Cutter& cutter) {
  const size_t size = op.output.width / op.groups;
  const Columns groups = cutter.wanted(op.output).heads(size);
  for (SelectColumns::Part& part : op.parts) cutter.take(part.input, groups.times(part.input.width / op.groups));
  op.groups = groups.size();
  cutter.give(op.output, groups.times(size));
  cutter.add(op);
}

void cut_kind(SelectColumns op, Cutter& cutter) {
  const Columns columns = cutter.wanted(op.output);
  if (columns.empty()) return;
  if (op.groups > 1) return cut_groups(op, cutter);
  size_t first = 0;
  for (const SelectColumns::Part& part : std::exchange(op.parts, {})) {
    cutter.select(part.input, columns.within(first, part.width).shifted(part.first), op);
    first += part.width;
  }
  cutter.give(op.output, columns);
  cutter.add(op);
}

void cut_kind(Combine op, Cutter& cutter) {
  Columns columns = cutter.wanted(op.output);
  if (columns.empty()) return;
  if (op.right) {
    const size_t run = op.left.width / op.right.width;
    const Columns right = columns.heads(run);
    if (right.size() > 1) columns = right.times(run);
    cutter.take(op.right, right);
  }
  cutter.take(op.left, columns);
  op.constant = cutter.weights().elements(op.constant, columns);
  cutter.give(op.output, columns);
  cutter.add(op);
}

}  // namespace

void cut(const Op& op, Cutter& cutter) {
  std::visit([&](const auto& kind) { cut_kind(kind, cutter); }, op);
}

}  // namespace puna::cluster
