#include "layers/experts.h"

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/arithmetic.h"
#include "layers/linear.h"

namespace puna {
namespace {

/// The experts that a table gives each token, in a block whose router only weighs them.
Value look_up_experts(const Scope& block, size_t experts, size_t count) {
  constexpr std::string_view name = "ffn_gate_tid2eid.weight";
  if (!block.has(name)) return {};
  const Weight table = block.weight(name, {block.part().peek("token_embd.weight").rows(), count});
  std::vector<float> numbers;
  for (const int64_t expert : table->to_integers()) {
    if (expert < 0 || static_cast<size_t>(expert) >= experts)
      fail("tensor {} names expert {}, but there are {}", table->name, expert, experts);
    numbers.push_back(static_cast<float>(expert));
  }
  Recorder& recorder = block.recorder();
  return block.wanted_rows(
      recorder.add(Embed{.ids = recorder.tokens(), .table = block.constant(name, table->shape, numbers)}));
}

/// The setting is one bound, or one for each block; 0 is none.
Activation with_bound(const Scope& block, std::string_view key, Activation activation) {
  const Settings& settings = block.settings();
  const MetadataValue* stated = settings.find(key);
  const bool is_list = std::get_if<std::vector<float>>(stated) != nullptr;
  const std::vector<double> bounds =
      is_list ? settings.numbers(key) : std::vector(block.index() + 1, settings.get(key, 0.0));
  if (bounds.size() <= block.index()) fail("the setting {} lists too few blocks", settings.name(key));
  const double bound = bounds[block.index()];
  if (bound == 0) return activation;
  if (bound != silu_bound || activation != Activation::silu)
    fail("the setting {} is {}, which is not supported; it should be 0, or {} for SiLU", settings.name(key), bound,
         silu_bound);
  return Activation::bounded_silu;
}

Route choose_experts(const Scope& block, Value input, size_t experts, const Routing& routing) {
  const Settings& settings = block.settings();
  // By GGUF's numbers. The fourth is a softmax over those that are chosen.
  const std::array functions = {routing.scores, RouteScores::softmax, RouteScores::sigmoid, RouteScores::softmax,
                                RouteScores::root_of_softplus};
  const size_t function =
      settings.count("expert_gating_func", {.fallback = 0, .least = 0, .most = functions.size() - 1});
  const size_t count = settings.count("expert_used_count", {.most = experts});
  const size_t groups = std::max<size_t>(settings.count("expert_group_count", {.fallback = 1, .least = 0}), 1);
  Recorder& recorder = block.recorder();
  return recorder.add(
      Route{.logits = recorder.project(input, load_projection(block, "ffn_gate_inp", input.width, experts)),
            .count = count,
            .normalize = settings.get("expert_weights_norm", routing.normalizes) || function == 3,
            .scores = functions[function],
            .bias = block.optional_weight("exp_probs_b.bias", {experts}),
            .groups = groups,
            .used_groups = groups == 1 ? 1 : settings.count("expert_group_used_count", {.most = groups}),
            .scale = settings.find_positive("expert_weights_scale").value_or(1),
            .given = look_up_experts(block, experts, count)});
}

/// With the residual, which is all there is if the block has none.
Value add_shared_experts(const Scope& block, Value input, FeedForwardOptions options) {
  if (block.settings().count("expert_shared_count", {.fallback = 0, .least = 0}) == 0 &&
      !block.has("ffn_up_shexp.weight"))
    return options.residual;
  const bool has_own_bound = block.settings().find("swiglu_clamp_shexp") != nullptr;
  options.activation = with_bound(block, has_own_bound ? "swiglu_clamp_shexp" : "swiglu_clamp_exp", options.activation);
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
  if (is_narrowed) input = project(block, "ffn_latent_down", input);
  Experts op = load_experts(block, experts, input.width, options.gate);
  op.input = input;
  op.choices = route.choices;
  op.shares = route.shares;
  op.activation = with_bound(block, "swiglu_clamp_exp", options.activation);
  if (is_narrowed) return project_back(block, "ffn_latent_up", recorder.add(op), shared);
  op.residual = shared;
  return recorder.add(op);
}

Value experts_or_dense(const Scope& block, Value input, const FeedForwardOptions& options, const Routing& routing) {
  if (block.has("ffn_gate_inp.weight")) return mixture_of_experts(block, input, options, routing);
  return feed_forward(block, input, options);
}

}  // namespace puna
