#include "layers/feed_forward.h"

#include "layers/linear.h"

namespace puna {
namespace {

Projection load_widening(const Scope& block, const std::string& name, Value input, Activation activation) {
  Projection projection = load_projection(block, name, input.width, block.settings().count("feed_forward_length"));
  projection.activation = activation;
  return projection;
}

Value gate_rows(Recorder& recorder, Value input, const Projection& gate, const Projection& up) {
  if (!gate.bias && !up.bias) {
    return recorder.add(
        GatedLinear{.input = input, .gate = gate.weight, .up = up.weight, .activation = gate.activation});
  }
  const std::vector<Value> both = recorder.add(Linear{.input = input, .projections = {gate, up}});
  return recorder.add(Combine{.left = both[0], .right = both[1], .arithmetic = Arithmetic::multiply});
}

}  // namespace

Value feed_forward(const Scope& block, Value input, const FeedForwardOptions& options) {
  const Value wide = block.recorder().project(input, load_widening(block, "ffn_up", input, options.activation));
  return project_back(block, "ffn_down", wide, options.residual);
}

Value gated_feed_forward(const Scope& block, Value input, const FeedForwardOptions& options) {
  const Projection gate = load_widening(block, "ffn_gate", input, options.activation);
  const Projection up = load_widening(block, "ffn_up", input, Activation::none);
  return project_back(block, "ffn_down", gate_rows(block.recorder(), input, gate, up), options.residual);
}

Value mixture_of_experts(const Scope& block, Value input, const FeedForwardOptions& options) {
  const Settings& settings = block.settings();
  Recorder& recorder = block.recorder();
  const size_t experts = settings.count("expert_count", {.most = most_experts});
  const size_t wide =
      settings.count("expert_feed_forward_length", {.fallback = block.peek("ffn_down_exps.weight").columns()});
  const Value logits = recorder.project(input, load_projection(block, "ffn_gate_inp", input.width, experts));
  const Route route = recorder.add(Route{.logits = logits,
                                         .count = settings.count("expert_used_count", {.most = experts}),
                                         .normalize = settings.get("expert_weights_norm", true)});
  return recorder.add(Experts{.input = input,
                              .choices = route.choices,
                              .shares = route.shares,
                              .gate = block.weight("ffn_gate_exps.weight", {experts, wide, input.width}),
                              .up = block.weight("ffn_up_exps.weight", {experts, wide, input.width}),
                              .down = block.weight("ffn_down_exps.weight", {experts, input.width, wide}),
                              .activation = options.activation,
                              .residual = options.residual});
}

}  // namespace puna
