// Kimi Linear: a delta net in most blocks, latent attention without positions in the others, and experts.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_latent.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    const Value normed = rms_norm(block, "attn_norm", hidden);
    hidden = block.has("ssm_a") ? cell_delta_net(block, normed, hidden) : latent_attention(block, normed, {}, hidden);
    hidden = experts_or_dense(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden}, {RouteScores::sigmoid});
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_delta_net(Import& folder) {
  const Settings& config = folder.config();
  folder.copy_counts({{"linear_head_dim", "kda.head_dim"}, {"linear_conv_kernel_dim", "ssm.conv_kernel"}});
  config.allow_only("linear_num_heads", {std::to_string(config.count("num_attention_heads"))});
  folder.rename({{"layers.#.self_attn.q_conv1d", "blk.#.ssm_conv1d_q"},
                 {"layers.#.self_attn.k_conv1d", "blk.#.ssm_conv1d_k"},
                 {"layers.#.self_attn.v_conv1d", "blk.#.ssm_conv1d_v"},
                 {"layers.#.self_attn.f_a_proj", "blk.#.ssm_f_a"},
                 {"layers.#.self_attn.f_b_proj", "blk.#.ssm_f_b"},
                 {"layers.#.self_attn.g_a_proj", "blk.#.ssm_g_a"},
                 {"layers.#.self_attn.g_b_proj", "blk.#.ssm_g_b"},
                 {"layers.#.self_attn.b_proj", "blk.#.ssm_beta"},
                 {"layers.#.self_attn.A_log", "blk.#.ssm_a"},
                 {"layers.#.self_attn.dt_bias", "blk.#.ssm_dt.bias"},
                 {"layers.#.self_attn.o_norm", "blk.#.ssm_norm"}});
  import_decays(folder);
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.respell({{"model_max_length", "max_position_embeddings"},
                  {"moe_renormalize", "norm_topk_prob"},
                  {"moe_router_activation_func", "scoring_func"},
                  {"num_expert_group", "n_group"},
                  {"num_experts_per_token", "num_experts_per_tok"},
                  {"num_shared_experts", "n_shared_experts"},
                  {"linear_attn_config.head_dim", "linear_head_dim"},
                  {"linear_attn_config.num_heads", "linear_num_heads"},
                  {"linear_attn_config.short_conv_kernel_size", "linear_conv_kernel_dim"}});
  config.allow_only("hidden_act", {"silu", "swish"});
  config.allow_only("mla_use_nope", {"true"});
  const std::vector<bool> attends = blocks_with(folder, "layers.#.self_attn.kv_b_proj.weight", count_blocks(folder));
  const std::vector<bool> is_routed =
      blocks_with(folder, "layers.#.block_sparse_moe.gate.weight", count_blocks(folder));
  folder.set_count("leading_dense_block_count",
                   static_cast<size_t>(std::count(is_routed.begin(), is_routed.end(), false)));
  // transformers 5 saves the dense layers under the experts' name.
  folder.rename({{"layers.#.block_sparse_moe.gate_proj", "blk.#.ffn_gate"},
                 {"layers.#.block_sparse_moe.up_proj", "blk.#.ffn_up"},
                 {"layers.#.block_sparse_moe.down_proj", "blk.#.ffn_down"}});
  import_decoder(folder);
  import_latent_attention(folder);
  set_key_heads(folder, attends);
  import_delta_net(folder);
  import_experts(folder, mixtral_names);
  import_sigmoid_routing(folder);
}

}  // namespace

extern const Architecture kimi_linear{
    .name = "kimi-linear", .model_types = {"kimi_linear"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
