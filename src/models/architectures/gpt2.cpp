// GPT-2: learnt positions, layer norms, and a bias on every projection.

#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  Value hidden = add_position_embeddings(model, embed_tokens(model));
  for (const Scope& block : model.blocks()) {
    hidden = attention(block, layer_norm(block, "attn_norm", hidden), {.residual = hidden});
    hidden = feed_forward(block, layer_norm(block, "ffn_norm", hidden),
                          {.activation = Activation::gelu_tanh, .gate = Gate::none, .residual = hidden});
  }
  output_logits(model, layer_norm(model, "output_norm", hidden));
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12, "tie_word_embeddings": true})");
  config.allow_only("activation_function", {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"});
  config.allow_only("scale_attn_weights", {"true"});
  config.allow_only("scale_attn_by_inverse_layer_idx", {"false"});
  folder.copy_counts({{"n_positions", "context_length"},
                      {"n_embd", "embedding_length"},
                      {"n_layer", "block_count"},
                      {"n_head", "attention.head_count"}});
  folder.set_count("feed_forward_length", config.count("n_inner", {.fallback = 4 * config.count("n_embd")}));
  folder.set("attention.layer_norm_epsilon", config.positive("layer_norm_epsilon", 1e-5F));

  folder.rename({{"wte", "token_embd"},
                 {"wpe", "position_embd"},
                 {"h.#.ln_1", "blk.#.attn_norm"},
                 {"h.#.attn.c_attn", "blk.#.attn_qkv"},
                 {"h.#.attn.c_proj", "blk.#.attn_output"},
                 {"h.#.attn.bias", ""},  // this and the next are the causal mask
                 {"h.#.attn.masked_bias", ""},
                 {"h.#.ln_2", "blk.#.ffn_norm"},
                 {"h.#.mlp.c_fc", "blk.#.ffn_up"},
                 {"h.#.mlp.c_proj", "blk.#.ffn_down"},
                 {"ln_f", "output_norm"},
                 {"lm_head", "output"}});
  for (const auto* ending : {"attn_qkv.weight", "attn_output.weight", "ffn_up.weight", "ffn_down.weight"}) {
    folder.transform(ending, transpose);
  }
}

}  // namespace

extern const Architecture gpt2{
    .name = "gpt2", .model_types = {"gpt2"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
