#include "layers/experts.h"

#include "formats/transforms.h"
#include "layers/arithmetic.h"
#include "layers/linear.h"

namespace puna {
namespace {

Route choose_experts(const Scope& block, Value input, size_t experts, const Routing& routing) {
  const Settings& settings = block.settings();
  // Unstated, softmax, sigmoid, and a softmax over those that are chosen.
  const size_t function = settings.count("expert_gating_func", {.fallback = 0, .least = 0, .most = 3});
  const RouteScores scores = function == 0   ? routing.scores
                             : function == 2 ? RouteScores::sigmoid
                                             : RouteScores::softmax;
  const size_t groups = std::max<size_t>(settings.count("expert_group_count", {.fallback = 1, .least = 0}), 1);
  Recorder& recorder = block.recorder();
  return recorder.add(
      Route{.logits = recorder.project(input, load_projection(block, "ffn_gate_inp", input.width, experts)),
            .count = settings.count("expert_used_count", {.most = experts}),
            .normalize = settings.get("expert_weights_norm", routing.normalizes) || function == 3,
            .scores = scores,
            .bias = block.optional_weight("exp_probs_b.bias", {experts}),
            .groups = groups,
            .used_groups = groups == 1 ? 1 : settings.count("expert_group_used_count", {.most = groups}),
            .scale = settings.find_positive("expert_weights_scale").value_or(1)});
}

/// With the residual, which is all there is if the block has none.
Value add_shared_experts(const Scope& block, Value input, const FeedForwardOptions& options) {
  if (block.settings().count("expert_shared_count", {.fallback = 0, .least = 0}) == 0 &&
      !block.has("ffn_up_shexp.weight"))
    return options.residual;
  Value wide = widen(block, input, block.peek("ffn_up_shexp.weight").rows(), options, "_shexp");
  if (const Weight gate = block.optional_weight("ffn_gate_inp_shexp.weight", {1, input.width}))
    wide = multiply(block, wide, block.recorder().project(input, {.weight = gate, .activation = Activation::sigmoid}));
  return project_back(block, "ffn_down_shexp", wide, options.residual);
}

Experts load_experts(const Scope& block, size_t experts, size_t width, Gate gate) {
  const size_t wide =
      block.settings().count("expert_feed_forward_length", {.fallback = block.peek("ffn_down_exps.weight").columns()});
  Experts op{.down = block.weight("ffn_down_exps.weight", {experts, width, wide}),
             .up_bias = block.optional_weight("ffn_up_exps.bias", {experts, wide}),
             .down_bias = block.optional_weight("ffn_down_exps.bias", {experts, width})};
  if (gate != Gate::none && block.has("ffn_gate_up_exps.weight")) {
    const Weight both = block.weight("ffn_gate_up_exps.weight", {experts, 2 * wide, width});
    op.gate = part_of(both, slice_each(*both, 0, wide));
    op.up = part_of(both, slice_each(*both, wide, wide));
    return op;
  }
  op.up = block.weight("ffn_up_exps.weight", {experts, wide, width});
  if (gate == Gate::none) return op;
  op.gate = block.weight("ffn_gate_exps.weight", {experts, wide, width});
  op.gate_bias = block.optional_weight("ffn_gate_exps.bias", {experts, wide});
  return op;
}

}  // namespace

Value mixture_of_experts(const Scope& block, Value input, const FeedForwardOptions& options, const Routing& routing,
                         Value routed) {
  Recorder& recorder = block.recorder();
  const size_t experts = block.settings().count("expert_count", {.most = most_experts});
  const Value shared = add_shared_experts(block, input, options);
  const Route route = choose_experts(block, routed ? routed : input, experts, routing);
  // The experts may work in a narrower space.
  const bool is_narrowed = block.has("ffn_latent_down.weight");
  if (is_narrowed) {
    const size_t width = block.peek("ffn_latent_down.weight").rows();
    input = recorder.project(input, load_projection(block, "ffn_latent_down", input.width, width));
  }
  Experts op = load_experts(block, experts, input.width, options.gate);
  op.input = input;
  op.choices = route.choices;
  op.shares = route.shares;
  op.activation = options.activation;
  if (is_narrowed) return project_back(block, "ffn_latent_up", recorder.add(op), shared);
  op.residual = shared;
  return recorder.add(op);
}

Value experts_or_dense(const Scope& block, Value input, const FeedForwardOptions& options, const Routing& routing) {
  if (block.has("ffn_gate_inp.weight")) return mixture_of_experts(block, input, options, routing);
  return feed_forward(block, input, options);
}

}  // namespace puna
