// Hy4: hyper-connections around sparse latent attention, with sinks and a gate, and experts.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_latent.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

constexpr YarnHabits yarn = {.scales_whole_heads = true};

void record(const Scope& model) {
  const std::optional<Scope> head = model.head_block();
  const std::vector<Scope> blocks = model.blocks();
  Rope rope = scaled_rope(model, RopePairs::adjacent, yarn);
  Indexer indexer{.rotates_last = true, .epsilon = rms_epsilon(model)};
  const auto attend = [&](const Scope& block, Value input, Value residual) {
    return latent_attention(block, rms_norm(block, "attn_norm", input), rope, residual, &indexer);
  };
  const auto feed = [](const Scope& block, Value input, Value residual) {
    return experts_or_dense(block, rms_norm(block, "ffn_norm", input), {.residual = residual}, {RouteScores::sigmoid});
  };
  Value residuals = spread_residuals(model, embed_tokens(model));
  for (const Scope& each : blocks) {
    const Scope block = head ? each.with_all_rows() : each;
    residuals = hyper_connected(block, "hc_attn", residuals, [&](Value input) { return attend(block, input, {}); });
    residuals = hyper_connected(block, "hc_ffn", residuals, [&](Value input) { return feed(block, input, {}); });
  }
  Value hidden = rms_norm(model, "output_norm", gather_residuals(model, residuals));
  output_logits(model, blocks.back().wanted_rows(hidden));
  if (!head) return;
  // The head has one plain residual.
  hidden = start_head(model, *head, hidden);
  rope = scaled_rope(model, RopePairs::adjacent, yarn);
  hidden = attend(*head, hidden, hidden);
  finish_head(model, *head, feed(*head, hidden, hidden));
}

void import_folder(Import& folder) {
  folder.assume(R"({"rms_norm_eps": 1e-5, "routed_scaling_factor": 2.827})");
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  const std::string head = with_number("layers.#", count_blocks(folder));
  if (folder.has("mtp_layers.0.eh_proj.weight"))
    folder.respell_tensors({{"mtp_layers.0.final_layernorm", head + ".shared_head.norm"}, {"mtp_layers.0", head}});
  import_draft_head(folder);
  // transformers saves these under other names than the published folders have.
  folder.respell_tensors({{"hc_pre.hc_head", "hc_head"},
                          {"layers.#.hc_pre.hc_attn_layer", "layers.#.hc_attn_layer.hc_pre"},
                          {"layers.#.hc_pre.hc_mlp_layer", "layers.#.hc_mlp_layer.hc_pre"},
                          {"layers.#.mlp.linear_gate", "layers.#.mlp.gate_proj"},
                          {"layers.#.mlp.shared_experts.linear_gate", "layers.#.mlp.shared_experts.gate_proj"}});
  import_decoder(folder);
  import_latent_attention(folder);
  folder.set("attention.latent_norm_epsilon", 1e-6F);
  import_indexer(folder);
  import_rope(folder, {.yarn = yarn});
  import_experts(folder);
  import_sigmoid_routing(folder);
  import_hyper_connections(folder, false);
  copy_if_set(folder, {{"hc_magnitude", "hyper_connection.magnitude"}});
  for (const std::string part : {"fn", "base", "scale"}) {
    folder.rename({{"hc_head.hc_head_" + part, "output_hc_" + part + ".weight"},
                   {"layers.#.hc_attn_layer.hc_pre.hc_" + part, "blk.#.hc_attn_" + part + ".weight"},
                   {"layers.#.hc_mlp_layer.hc_pre.hc_" + part, "blk.#.hc_ffn_" + part + ".weight"}});
  }
  folder.rename({{"layers.#.self_attn.learnable_sink_param", "blk.#.attn_sinks.weight"},
                 {"layers.#.self_attn.linear_gate", "blk.#.attn_gate"}});
}

}  // namespace

extern const Architecture hy_v4{
    .name = "hy_v4", .model_types = {"hy_v4"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
