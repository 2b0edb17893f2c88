// Nemotron-H and Nemotron 3: each block is one layer, of Mamba-2, attention without positions, or squared ReLUs.

#include <algorithm>

#include <fmt/format.h>

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"

namespace puna::architectures {
namespace {

Value add_layer(const Scope& block, Value hidden) {
  if (block.has("ssm_in.weight")) return mamba2_mixer(block, rms_norm(block, "attn_norm", hidden), hidden);
  if (block.has("attn_output.weight"))
    return attention(block, rms_norm(block, "attn_norm", hidden), {.residual = hidden});
  hidden = block.wanted_rows(hidden);
  return experts_or_dense(block, rms_norm(block, "attn_norm", hidden), {Activation::squared_relu, Gate::none, hidden},
                          {RouteScores::sigmoid, false});
}

void record(const Scope& model) {
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) hidden = add_layer(block, hidden);
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

bool has_experts(const Settings& config) {
  const auto* kinds = config.find_strings("layers_block_type");
  if (kinds != nullptr) return std::ranges::count(*kinds, "moe") > 0;
  return config.get<std::string>("hybrid_override_pattern", "").find('E') != std::string::npos;
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(fmt::format(R"({{"head_dim": {}, "conv_kernel": 4, "n_groups": 8, "n_shared_experts": 1}})",
                            config.count("attention_head_dim", {.fallback = 128})));
  config.allow_only("mlp_hidden_act", {"relu2"});
  config.allow_only("mamba_hidden_act", {"silu", "swish"});
  config.allow_only("sliding_window", {});
  size_t blocks = 1;
  while (blocks < most_blocks && folder.has("layers.#.norm.weight", blocks)) ++blocks;
  const std::vector<bool> attends = blocks_with(folder, "layers.#.mixer.q_proj.weight", blocks);
  const std::vector<bool> scans = blocks_with(folder, "layers.#.mixer.in_proj.weight", blocks);
  folder.rename({{"embeddings", "token_embd"},
                 {"layers.#.norm", "blk.#.attn_norm"},
                 {"layers.#.mixer.q_proj", "blk.#.attn_q"},
                 {"layers.#.mixer.k_proj", "blk.#.attn_k"},
                 {"layers.#.mixer.v_proj", "blk.#.attn_v"},
                 {"layers.#.mixer.o_proj", "blk.#.attn_output"},
                 {"layers.#.mixer.up_proj", "blk.#.ffn_up"},
                 {"layers.#.mixer.down_proj", "blk.#.ffn_down"},
                 {"layers.#.mixer.fc1_latent_proj", "blk.#.ffn_latent_down"},
                 {"layers.#.mixer.fc2_latent_proj", "blk.#.ffn_latent_up"},
                 {"norm_f", "output_norm"}});
  import_decoder(folder, {.blocks = blocks});
  set_key_heads(folder, attends);
  folder.set_by_block("feed_forward_length", [&](size_t block) {
    return attends[block] || scans[block] ? 0 : config.count("intermediate_size");
  });
  folder.set("attention.layer_norm_rms_epsilon", config.positive("layer_norm_epsilon", 1e-5F));
  import_mamba2(folder, "layers.#.mixer", {"mamba_num_heads", "ssm_state_size", "n_groups", "conv_kernel"},
                config.count("mamba_num_heads") * config.count("mamba_head_dim"));
  if (!has_experts(config)) return;
  import_experts(folder, {.layer = "layers.#.mixer"});
  import_sigmoid_routing(folder);
  folder.copy_counts({{"moe_shared_expert_intermediate_size", "expert_shared_feed_forward_length"}});
  if (config.find("moe_latent_size") != nullptr) folder.copy_counts({{"moe_latent_size", "moe_latent_size"}});
}

}  // namespace

extern const Architecture nemotron_h{
    .name = "nemotron_h", .model_types = {"nemotron_h"}, .import_folder = import_folder, .record = record};
extern const Architecture nemotron_h_moe{.name = "nemotron_h_moe",
                                         .model_types = {"nemotron_h"},
                                         .import_folder = import_folder,
                                         .record = record,
                                         .claims = has_experts};

}  // namespace puna::architectures
