// Mamba-2: a recurrent state in place of attention, and no feed-forward layers.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) hidden = mamba2_mixer(block, rms_norm(block, "attn_norm", hidden), hidden);
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"num_heads": 128, "head_dim": 64, "state_size": 128, "conv_kernel": 4, "n_groups": 8})");
  config.allow_only("hidden_act", {"silu", "swish"});
  config.allow_only("rms_norm", {"true"});
  folder.set_count("block_count", count_blocks(folder));
  folder.copy_counts({{"hidden_size", "embedding_length"}});
  folder.set("attention.layer_norm_rms_epsilon", config.positive("layer_norm_epsilon", 1e-5F));
  // The model has none of these three, but llama.cpp reads them; its build 9222 sizes the scan by the last.
  folder.set_count("context_length", size_t{1} << 20);
  folder.set_count("feed_forward_length", 0);
  folder.set_count("attention.head_count", config.count("num_heads"));
  folder.rename({{"embeddings", "token_embd"},
                 {"layers.#.norm", "blk.#.attn_norm"},
                 {"norm_f", "output_norm"},
                 {"lm_head", "output"}});
  import_mamba2(folder, "layers.#.mixer", {"num_heads", "state_size", "n_groups", "conv_kernel"},
                config.count("num_heads") * config.count("head_dim"));
}

}  // namespace

extern const Architecture mamba2{
    .name = "mamba2", .model_types = {"mamba2"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
