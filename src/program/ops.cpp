#include "program/ops.h"

namespace puna {
namespace {

Operands list(const Embed& op) { return {{op.ids}, {op.output}, {op.table}}; }
Operands list(const Norm& op) { return {{op.input, op.residual}, {op.output}, {op.weight, op.bias}}; }
Operands list(const GatedLinear& op) { return {{op.input}, {op.output}, {op.gate, op.up}}; }
Operands list(const HeadLinear& op) { return {{op.input}, {op.output}, {op.weight}}; }
Operands list(const RopeAngles& op) { return {{op.positions}, {op.output}}; }
Operands list(const Rotate& op) { return {{op.input, op.angles}, {op.output}}; }
Operands list(const Summarize& op) { return {{op.values, op.scores}, {op.output}, {op.bias}, {op.stream}}; }
Operands list(const Sinkhorn& op) { return {{op.input}, {op.output}}; }
Operands list(const Blend& op) { return {{op.input, op.shares, op.residual}, {op.output}}; }
Operands list(const ChooseKeys& op) { return {{op.queries, op.weights}, {op.output}, {}, {op.stream}}; }
Operands list(const Route& op) { return {{op.logits, op.given}, {op.choices, op.shares}, {op.bias}}; }
Operands list(const CausalConvolution& op) { return {{op.input}, {op.output}, {op.weight, op.bias}, {op.stream}}; }
Operands list(const SelectRows& op) { return {{op.input, op.rows}, {op.output}}; }
Operands list(const Activate& op) { return {{op.input}, {op.output}}; }
Operands list(const SoftCap& op) { return {{op.input}, {op.output}}; }
Operands list(const Clamp& op) { return {{op.input}, {op.output}}; }
Operands list(const Combine& op) { return {{op.left, op.right}, {op.output}, {op.constant}}; }
Operands list(const Largest& op) { return {{op.input}, {op.output}}; }
Operands list(const Exchange& op) { return {{op.input}, {op.output}}; }

Operands list(const Linear& op) {
  Operands all{{op.input}};
  for (const Projection& projection : op.projections) {
    all.reads.push_back(projection.residual);
    all.writes.push_back(projection.output);
    all.weights.push_back(projection.weight);
    all.weights.push_back(projection.bias);
  }
  return all;
}

Operands list(const StoreKeys& op) {
  return {{op.queries, op.keys, op.values, op.angles}, {op.output}, {op.query_norm, op.key_norm}, {op.stream}};
}

Operands list(const Attention& op) {
  return {{op.queries, op.chosen}, {op.output, op.log_totals}, {op.sinks, op.distance_bias}, {op.stream}};
}

Operands list(const KeyValueScan& op) {
  return {{op.queries, op.keys, op.values, op.steps, op.erased, op.rates}, {op.output}, {}, {op.stream}};
}

Operands list(const Experts& op) {
  return {{op.input, op.choices, op.shares, op.residual},
          {op.output, op.hidden},
          {op.gate, op.up, op.down, op.gate_bias, op.up_bias, op.down_bias}};
}

Operands list(const SelectiveScan& op) {
  return {{op.input, op.steps}, {op.output}, {op.step_bias, op.decay, op.skip}, {op.stream}};
}

Operands list(const DeltaRule& op) {
  return {{op.input, op.steps, op.rates}, {op.output}, {op.step_bias, op.decay}, {op.stream}};
}

Operands list(const SelectColumns& op) {
  Operands all{.writes = {op.output}};
  for (const SelectColumns::Part& part : op.parts) all.reads.push_back(part.input);
  return all;
}

template <typename Place>
std::vector<Place*> find_multiplied(auto& op) {
  if (auto* gated = std::get_if<GatedLinear>(&op)) return {&gated->gate, &gated->up};
  if (auto* heads = std::get_if<HeadLinear>(&op)) return {&heads->weight};
  std::vector<Place*> weights;
  if (auto* experts = std::get_if<Experts>(&op)) weights = {&experts->gate, &experts->up, &experts->down};
  std::erase_if(weights, [](Place* weight) { return !*weight; });
  if (auto* linear = std::get_if<Linear>(&op)) {
    for (auto& projection : linear->projections) weights.push_back(&projection.weight);
  }
  return weights;
}

}  // namespace

Operands operands(const Op& op) {
  Operands all = std::visit([](const auto& kind) { return list(kind); }, op);
  for (const Stream& stream : all.streams) {
    all.reads.push_back(stream.places);
    all.reads.push_back(stream.blocks);
  }
  for (auto* values : {&all.reads, &all.writes}) std::erase_if(*values, [](const Value& value) { return !value; });
  std::erase(all.weights, nullptr);
  return all;
}

std::vector<Weight*> matrices_of(Op& op) {
  if (auto* embed = std::get_if<Embed>(&op)) return {&embed->table};
  return find_multiplied<Weight>(op);
}

std::vector<Weight> multiplied_weights(const Op& op) {
  std::vector<Weight> weights;
  for (const Weight* weight : find_multiplied<const Weight>(op)) weights.push_back(*weight);
  return weights;
}

std::string_view op_name(const Op& op) {
  return std::visit([](const auto& kind) { return kind.name; }, op);
}

}  // namespace puna
