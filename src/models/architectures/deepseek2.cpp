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

void record_blocks(const Scope& model, Indexer* indexer) {
  rotary_decoder(model, {RopePairs::adjacent, yarn}, [&](const Scope& block, const Rope& rope, Value hidden) {
    hidden = latent_attention(block, rms_norm(block, "attn_norm", hidden), rope, hidden, indexer);
    // Some files do not state their function. Only a sigmoid router has biases.
    const Routing routing{block.has("exp_probs_b.bias") ? RouteScores::sigmoid : RouteScores::softmax, false};
    return experts_or_dense(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden}, routing);
  });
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
  import_draft_head(folder);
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
  import_folder(folder);
  import_indexer(folder);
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
