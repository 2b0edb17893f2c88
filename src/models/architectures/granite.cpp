// Granite 3 and 4: Llama with a factor on the embeddings, the scores, each layer and the logits. Some have experts, and
// the hybrids have Mamba-2 in most blocks.

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  const Settings& settings = model.settings();
  const auto factor = [&](std::string_view key) { return settings.find_positive(key).value_or(1); };
  // GGUF's way to say that the model has no positions.
  const Rope rope = settings.get("rope.scaling.finetuned", true) ? scaled_rope(model, RopePairs::adjacent) : Rope();
  Value hidden = embed_tokens(model, factor("embedding_scale"));
  for (const Scope& block : model.blocks()) {
    const auto add_layer = [&](Value output) {
      hidden = add(block, block.wanted_rows(hidden), multiply(block, output, factor("residual_scale")));
    };
    const Value normed = rms_norm(block, "attn_norm", hidden);
    add_layer(block.has("ssm_in.weight") ? mamba2_mixer(block, normed, {}) : attention(block, normed, {.rope = rope}));
    add_layer(experts_or_dense(block, rms_norm(block, "ffn_norm", hidden), {}));
  }
  output_logits(model, rms_norm(model, "output_norm", hidden), 1 / factor("logit_scale"));
}

void import_dense(Import& folder) {
  folder.assume(R"({"max_position_embeddings": 2048, "attention_multiplier": 1, "logits_scaling": 1})");
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  import_decoder(folder);
  import_rope(folder);
  make_pairs_adjacent(folder);
  copy_if_set(folder, {{"embedding_multiplier", "embedding_scale"},
                       {"attention_multiplier", "attention.scale"},
                       {"residual_multiplier", "residual_scale"},
                       {"logits_scaling", "logit_scale"}});
}

/// In a model without other experts, the shared one is a plain feed-forward layer.
void import_shared(Import& folder, bool has_experts) {
  const size_t width = folder.config().count("shared_intermediate_size", {.fallback = 0, .least = 0});
  if (width == 0) return;
  folder.set_count(has_experts ? "expert_shared_feed_forward_length" : "feed_forward_length", width);
  for (size_t block = 0; block < count_blocks(folder); ++block) {
    const auto add = [&](std::string_view part, Tensor tensor) {
      folder.add(fmt::format("blk.{}.ffn_{}{}.weight", block, part, has_experts ? "_shexp" : ""), std::move(tensor));
    };
    const Tensor both = folder.take(with_number("layers.#.shared_mlp.input_linear.weight", block));
    if (both.rows() != 2 * width)
      fail("tensor {} should have {} rows, but has {}", quote(both.name), 2 * width, both.rows());
    add("gate", slice_rows(both, 0, width));
    add("up", slice_rows(both, width, width));
    add("down", folder.take(with_number("layers.#.shared_mlp.output_linear.weight", block)));
  }
}

void import_with_experts(Import& folder) {
  import_dense(folder);
  const bool has_experts = folder.config().count("num_local_experts", {.least = 0}) > 0;
  import_shared(folder, has_experts);
  if (!has_experts) return;
  folder.rename({{"layers.#.block_sparse_moe.router.layer", "blk.#.ffn_gate_inp"},
                 {"layers.#.block_sparse_moe.output_linear", "blk.#.ffn_down_exps"}});
  import_experts(folder, {.layer = "layers.#.block_sparse_moe"});
  for (size_t block = 0; block < count_blocks(folder); ++block)
    add_gate_and_up(folder, block, folder.take(with_number("layers.#.block_sparse_moe.input_linear.weight", block)));
}

void import_hybrid(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"mamba_expand": 2, "mamba_n_groups": 1, "mamba_d_conv": 4})");
  config.allow_only("position_embedding_type", {"rope", "nope"});
  const std::vector<bool> attends = blocks_with(folder, "layers.#.self_attn.q_proj.weight", count_blocks(folder));
  import_with_experts(folder);
  set_key_heads(folder, attends);
  folder.set("rope.scaling.finetuned", config.get<std::string>("position_embedding_type", "") == "rope");
  import_mamba2(folder, "layers.#.mamba", {"mamba_n_heads", "mamba_d_state", "mamba_n_groups", "mamba_d_conv"},
                config.count("mamba_expand") * config.count("hidden_size"));
}

}  // namespace

extern const Architecture granite{.name = "granite",
                                  .model_types = {"granite"},
                                  .import_folder = import_dense,
                                  .record = record,
                                  .rows = ImportedRows::with_pairs_adjacent};
extern const Architecture granitemoe{.name = "granitemoe",
                                     .model_types = {"granitemoe", "granitemoeshared"},
                                     .import_folder = import_with_experts,
                                     .record = record,
                                     .rows = ImportedRows::with_pairs_adjacent};
extern const Architecture granitehybrid{.name = "granitehybrid",
                                        .model_types = {"granitemoehybrid"},
                                        .import_folder = import_hybrid,
                                        .record = record,
                                        .rows = ImportedRows::with_pairs_adjacent};

}  // namespace puna::architectures
