// LFM2: a short gated convolution in place of attention in most blocks, with or without experts.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  // Despite its name, that is the last norm.
  rotary_decoder(model, {.last_norm = "token_embd_norm"}, [](const Scope& block, const Rope& rope, Value hidden) {
    const Value normed = rms_norm(block, "attn_norm", hidden);
    hidden =
        block.has("shortconv.conv.weight")
            ? gated_convolution(block, normed, hidden)
            : attention(
                  block, normed,
                  {.rope = rope, .head_norms = HeadNorms::each, .window = sliding_window(block), .residual = hidden});
    return experts_or_dense(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden}, {RouteScores::sigmoid});
  });
}

void import_dense(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"rope_theta": 1e6, "tie_word_embeddings": true, "conv_L_cache": 3, "intermediate_size": 1,
                    "max_position_embeddings": 128000})");
  const std::vector<bool> attends = blocks_with(folder, "layers.#.self_attn.q_proj.weight", count_blocks(folder));
  // The settings give the width only through a formula.
  constexpr std::string_view gate = "layers.0.feed_forward.w1.weight";
  const size_t width = folder.has(gate) ? folder.peek(gate).rows() : 1;
  folder.rename({{"embedding_norm", "token_embd_norm"},
                 {"layers.#.operator_norm", "blk.#.attn_norm"},
                 {"layers.#.conv", "blk.#.shortconv"},
                 {"layers.#.self_attn.q_layernorm", "blk.#.attn_q_norm"},
                 {"layers.#.self_attn.k_layernorm", "blk.#.attn_k_norm"},
                 {"layers.#.self_attn.out_proj", "blk.#.attn_output"},
                 {"layers.#.ffn_norm", "blk.#.ffn_norm"},
                 {"layers.#.feed_forward.w1", "blk.#.ffn_gate"},
                 {"layers.#.feed_forward.w3", "blk.#.ffn_up"},
                 {"layers.#.feed_forward.w2", "blk.#.ffn_down"}});
  import_decoder(folder);
  import_rope(folder);
  set_key_heads(folder, attends);
  flatten_convolutions(folder, "shortconv.conv.weight");
  folder.set_count("feed_forward_length", width);
  folder.copy_counts({{"conv_L_cache", "shortconv.l_cache"}});
  folder.set("attention.layer_norm_rms_epsilon", config.positive("norm_eps", 1e-5F));
}

void import_with_experts(Import& folder) {
  import_dense(folder);
  import_experts(folder, {"layers.#.feed_forward", mixtral_names.parts});
  import_sigmoid_routing(folder);
  folder.set_count("leading_dense_block_count", folder.config().count("num_dense_layers", {.fallback = 2, .least = 0}));
}

}  // namespace

extern const Architecture lfm2{
    .name = "lfm2", .model_types = {"lfm2"}, .import_folder = import_dense, .record = record};
extern const Architecture lfm2moe{
    .name = "lfm2moe", .model_types = {"lfm2_moe"}, .import_folder = import_with_experts, .record = record};

}  // namespace puna::architectures
