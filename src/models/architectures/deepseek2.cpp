// DeepSeek V2, V3 and R1, Kimi K2 and GLM-4.7-Flash: latent attention, and experts after a few dense blocks.

#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

constexpr YarnHabits yarn = {.scales_whole_heads = true};

void record(const Scope& model) {
  const Rope rope = scaled_rope(model, RopePairs::adjacent, yarn);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    hidden = latent_attention(block, rms_norm(block, "attn_norm", hidden), rope, hidden);
    // Some files do not state their function. Only a sigmoid router has biases.
    const Routing routing{block.has("exp_probs_b.bias") ? RouteScores::sigmoid : RouteScores::softmax, false};
    hidden = experts_or_dense(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden}, routing);
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_attention(Import& folder) {
  const Settings& config = folder.config();
  config.allow_only("rope_interleave", {"true"});
  const CountRule size{.most = most_head_columns};
  const size_t heads = config.count("num_attention_heads");
  const size_t latent = config.count("kv_lora_rank", size);
  const size_t rotated = config.count("qk_rope_head_dim", size);
  const size_t plain = config.count("qk_nope_head_dim", size);
  const size_t value = config.count("v_head_dim", size);
  folder.set_count("attention.head_count_kv", 1);
  folder.set_count("attention.kv_lora_rank", latent);
  folder.set_count("attention.q_lora_rank", config.count("q_lora_rank", {.fallback = 0, .least = 0}));
  folder.set_count("attention.key_length", latent + rotated);
  folder.set_count("attention.value_length", latent);
  folder.set_count("attention.key_length_mla", plain + rotated);
  folder.set_count("attention.value_length_mla", value);
  folder.set_count("rope.dimension_count", rotated);
  folder.rename({{"layers.#.self_attn.q_a_proj", "blk.#.attn_q_a"},
                 {"layers.#.self_attn.q_a_layernorm", "blk.#.attn_q_a_norm"},
                 {"layers.#.self_attn.q_b_proj", "blk.#.attn_q_b"},
                 {"layers.#.self_attn.kv_a_proj_with_mqa", "blk.#.attn_kv_a_mqa"},
                 {"layers.#.self_attn.kv_a_layernorm", "blk.#.attn_kv_a_norm"}});
  for (size_t block = 0; block < count_blocks(folder); ++block) {
    const Tensor both =
        reshape(folder.take(with_number("layers.#.self_attn.kv_b_proj.weight", block)), {heads, plain + value, latent});
    folder.add(with_number("blk.#.attn_k_b.weight", block), transpose_each(slice_each(both, 0, plain)));
    folder.add(with_number("blk.#.attn_v_b.weight", block), slice_each(both, plain, value));
  }
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  const bool is_second = config.get<std::string>("model_type", "") == "deepseek_v2";
  folder.assume(is_second ? R"({"norm_topk_prob": false})" : R"({"num_nextn_predict_layers": 1})");
  config.allow_only("hidden_act", {"silu", "swish"});
  import_decoder(folder);
  import_attention(folder);
  import_rope(folder, {.yarn = yarn});
  import_experts(folder);
  folder.set_count("leading_dense_block_count", config.count("first_k_dense_replace", {.fallback = 0, .least = 0}));
  if (!is_second) return import_sigmoid_routing(folder);
  config.allow_only("scoring_func", {"softmax"});
  config.allow_only("norm_topk_prob", {"false"});
  config.allow_only("topk_method", {"greedy", "group_limited_greedy"});
  if (config.get<std::string>("topk_method", "greedy") != "greedy") import_expert_groups(folder);
}

}  // namespace

extern const Architecture deepseek2{.name = "deepseek2",
                                    .model_types = {"deepseek_v2", "deepseek_v3", "kimi_k2", "glm4_moe_lite"},
                                    .import_folder = import_folder,
                                    .record = record};

}  // namespace puna::architectures
