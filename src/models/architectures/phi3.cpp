// Phi 3, 3.5 and 4: Llama with fused projections, and LongRoPE.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_decoder(model, {.gate = Gate::fused}); }

void import_folder(Import& folder) {
  folder.assume(R"({"rms_norm_eps": 1e-5, "max_position_embeddings": 4096, "original_max_position_embeddings": 4096})");
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  // To the first folders of this family, "yarn" means LongRoPE.
  for (const auto* key : {"type", "rope_type"}) rope_config(folder).allow_only(key, {"default", "longrope", "su"});
  folder.rename({{"layers.#.self_attn.qkv_proj", "blk.#.attn_qkv"}, {"layers.#.mlp.gate_up_proj", "blk.#.ffn_up"}});
  import_decoder(folder);
  import_rope(folder, {.may_be_partial = true});
  import_window(folder, [](size_t) { return true; });
}

}  // namespace

extern const Architecture phi3{
    .name = "phi3", .model_types = {"phi3"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
