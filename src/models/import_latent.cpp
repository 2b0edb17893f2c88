#include "models/import_latent.h"

#include "formats/transforms.h"
#include "models/import_parts.h"

namespace puna {

void import_latent_attention(Import& folder) {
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
    if (!folder.has("layers.#.self_attn.kv_b_proj.weight", block)) continue;
    const Tensor both =
        reshape(folder.take(with_number("layers.#.self_attn.kv_b_proj.weight", block)), {heads, plain + value, latent});
    folder.add(with_number("blk.#.attn_k_b.weight", block), transpose_each(slice_each(both, 0, plain)));
    folder.add(with_number("blk.#.attn_v_b.weight", block), slice_each(both, plain, value));
  }
}

void import_indexer(Import& folder) {
  const size_t heads = folder.settings().count("nextn_predict_layers", {.fallback = 0, .least = 0});
  folder.set("attention.indexer.types",
             blocks_with(folder, "layers.#.self_attn.indexer.wk.weight", count_blocks(folder) - heads));
  folder.copy_counts({{"index_n_heads", "attention.indexer.head_count"},
                      {"index_head_dim", "attention.indexer.key_length"},
                      {"index_topk", "attention.indexer.top_k"}});
  folder.rename({{"layers.#.self_attn.indexer.wq_b", "blk.#.indexer.attn_q_b"},
                 {"layers.#.self_attn.indexer.wk", "blk.#.indexer.attn_k"},
                 {"layers.#.self_attn.indexer.k_norm", "blk.#.indexer.k_norm"},
                 {"layers.#.self_attn.indexer.weights_proj", "blk.#.indexer.proj"}});
}

}  // namespace puna
