// GLM-4 (0414) and GLM-Z1: norms after each layer too, and half of each head rotated.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  const Rope rope = scaled_rope(model, RopePairs::adjacent);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks())
    hidden = sandwich_block(block, hidden, {.rope = rope}, {.gate = Gate::fused});
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_folder(Import& folder) {
  folder.assume(R"({"partial_rotary_factor": 0.5, "head_dim": 128, "rms_norm_eps": 1.5625e-7})");
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  folder.rename({{"layers.#.post_self_attn_layernorm", "blk.#.post_attention_norm"},
                 {"layers.#.post_mlp_layernorm", "blk.#.post_ffw_norm"},
                 {"layers.#.mlp.gate_up_proj", "blk.#.ffn_up"}});
  import_decoder(folder);
  import_rope(folder, {.may_be_partial = true});
}

}  // namespace

extern const Architecture glm4{
    .name = "glm4", .model_types = {"glm4"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
