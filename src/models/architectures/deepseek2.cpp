// DeepSeek V2, V3 and R1, Kimi K2 and GLM-4.7-Flash: latent attention, and experts after a few dense blocks. In
// DeepSeek V3.2 and GLM-5, an indexer chooses the keys.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_latent.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

constexpr YarnHabits yarn = {.scales_whole_heads = true};

/// GLM-5.2 is known by its context, and its first files do not list which blocks choose anew.
bool has_own_choice(const Scope& block) {
  const Settings& settings = block.settings();
  const size_t index = block.index();
  const auto listed = settings.get("attention.indexer.types", std::vector<bool>());
  if (index > 0 && index < listed.size()) return listed[index];
  return settings.count("context_length") < size_t{1} << 20 || index < 2 || index % 4 == 2;
}

void record_blocks(const Scope& model, Indexer* indexer) {
  const Rope rope = scaled_rope(model, RopePairs::adjacent, yarn);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    if (indexer != nullptr) indexer->is_due = has_own_choice(block);
    hidden = latent_attention(block, rms_norm(block, "attn_norm", hidden), rope, hidden, indexer);
    // Some files do not state their function. Only a sigmoid router has biases.
    const Routing routing{block.has("exp_probs_b.bias") ? RouteScores::sigmoid : RouteScores::softmax, false};
    hidden = experts_or_dense(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden}, routing);
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void record(const Scope& model) { record_blocks(model, nullptr); }

template <RopePairs pairs>
void record_sparse(const Scope& model) {
  Indexer indexer{pairs};
  record_blocks(model, &indexer);
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  const bool is_second = config.get<std::string>("model_type", "") == "deepseek_v2";
  folder.assume(is_second ? R"({"norm_topk_prob": false})" : R"({"num_nextn_predict_layers": 1})");
  config.allow_only("hidden_act", {"silu", "swish"});
  import_decoder(folder);
  import_latent_attention(folder);
  import_rope(folder, {.yarn = yarn});
  import_experts(folder);
  folder.set_count("leading_dense_block_count", config.count("first_k_dense_replace", {.fallback = 0, .least = 0}));
  if (!is_second) return import_sigmoid_routing(folder);
  config.allow_only("scoring_func", {"softmax"});
  config.allow_only("norm_topk_prob", {"false"});
  config.allow_only("topk_method", {"greedy", "group_limited_greedy"});
  if (config.get<std::string>("topk_method", "greedy") != "greedy") import_expert_groups(folder);
}

void import_sparse(Import& folder) {
  folder.set("attention.indexer.types",
             blocks_with(folder, "layers.#.self_attn.indexer.wk.weight", count_blocks(folder)));
  import_folder(folder);
  folder.copy_counts({{"index_n_heads", "attention.indexer.head_count"},
                      {"index_head_dim", "attention.indexer.key_length"},
                      {"index_topk", "attention.indexer.top_k"}});
  folder.rename({{"layers.#.self_attn.indexer.wq_b", "blk.#.indexer.attn_q_b"},
                 {"layers.#.self_attn.indexer.wk", "blk.#.indexer.attn_k"},
                 {"layers.#.self_attn.indexer.k_norm", "blk.#.indexer.k_norm"},
                 {"layers.#.self_attn.indexer.weights_proj", "blk.#.indexer.proj"}});
}

}  // namespace

extern const Architecture deepseek32{.name = "deepseek32",
                                     .model_types = {"deepseek_v32"},
                                     .import_folder = import_sparse,
                                     .record = record_sparse<RopePairs::halves>};
extern const Architecture glm_dsa{.name = "glm-dsa",
                                  .model_types = {"glm_moe_dsa"},
                                  .import_folder = import_sparse,
                                  .record = record_sparse<RopePairs::adjacent>};
extern const Architecture deepseek2{.name = "deepseek2",
                                    .model_types = {"deepseek_v2", "deepseek_v3", "kimi_k2", "glm4_moe_lite"},
                                    .import_folder = import_folder,
                                    .record = record};

}  // namespace puna::architectures
