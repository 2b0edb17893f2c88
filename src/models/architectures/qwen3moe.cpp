// Qwen 3 with a mixture of experts in some or all of its blocks.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  const Rope rope = scaled_rope(model, RopePairs::halves);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    hidden = attention(block, rms_norm(block, "attn_norm", hidden),
                       {.rope = rope, .head_norms = true, .window = sliding_window(block), .residual = hidden});
    const auto layer = block.has("ffn_gate.weight") ? gated_feed_forward : mixture_of_experts;
    hidden = layer(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden});
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"max_position_embeddings": 32768, "intermediate_size": 6144, "num_key_value_heads": 4,
                    "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768})");
  config.allow_only("hidden_act", {"silu", "swish"});
  import_decoder(folder);
  import_rope(folder);
  import_switched_window(folder, 0);
  import_experts(folder,
                 config.count("num_local_experts", {.fallback = config.count("num_experts"), .most = most_experts}));
  folder.copy_counts(
      {{"num_experts_per_tok", "expert_used_count"}, {"moe_intermediate_size", "expert_feed_forward_length"}});
  folder.set("expert_weights_norm", config.get("norm_topk_prob", false));
}

}  // namespace

extern const Architecture qwen3moe{
    .name = "qwen3moe", .model_types = {"qwen3_moe"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
