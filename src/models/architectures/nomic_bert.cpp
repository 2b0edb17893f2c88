// Nomic BERT: an encoder with rotary positions and gated feed-forward layers.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_encoder(model, embed_tokens(model), scaled_rope(model, RopePairs::halves)); }

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  config.allow_only("activation_function", {"swiglu"});
  config.allow_only("hidden_act", {"silu"});
  config.allow_only("rotary_emb_fraction", {"1"});
  config.allow_only("rope_parameters.rope_type", {"default", "dynamic"});
  for (const auto* key : {"prenorm", "parallel_block", "use_rms_norm", "causal", "rotary_emb_interleaved"}) {
    config.allow_only(key, {"false"});
  }
  // The published models spell their settings as GPT-2 does, and transformers as BERT does.
  const auto copy = [&](std::string_view to, std::string_view published, std::string_view newer, size_t usual) {
    folder.set_count(to, config.count(published, {.fallback = config.count(newer, {.fallback = usual})}));
  };
  // Past the trained positions, the models stretch their frequencies by each text's length, which is not implemented.
  copy("context_length", "max_trained_positions", "max_position_embeddings", 2048);
  copy("embedding_length", "n_embd", "hidden_size", 768);
  copy("feed_forward_length", "n_inner", "intermediate_size", 3072);
  copy("block_count", "n_layer", "num_hidden_layers", 12);
  copy("attention.head_count", "n_head", "num_attention_heads", 12);
  folder.set("attention.layer_norm_epsilon",
             config.positive("layer_norm_epsilon", config.positive("layer_norm_eps", 1e-12F)));
  folder.set("rope.freq_base", config.positive("rotary_emb_base", config.positive("rope_parameters.rope_theta", 1000)));

  import_encoder(folder);
  folder.rename({{"emb_ln", "token_embd_norm"},
                 {"encoder.layers.#.attn.Wqkv", "blk.#.attn_qkv"},
                 {"encoder.layers.#.attn.out_proj", "blk.#.attn_output"},
                 {"encoder.layers.#.norm1", "blk.#.attn_output_norm"},
                 {"encoder.layers.#.mlp.fc11", "blk.#.ffn_up"},
                 {"encoder.layers.#.mlp.fc12", "blk.#.ffn_gate"},
                 {"encoder.layers.#.mlp.fc2", "blk.#.ffn_down"},
                 {"encoder.layers.#.norm2", "blk.#.layer_output_norm"},
                 {"pooler", ""}});
}

}  // namespace

extern const Architecture nomic_bert{
    .name = "nomic-bert", .model_types = {"nomic_bert"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
