// Zamba2: Mamba-2, before which some blocks take turns at a few shared transformers, each with small updates of its
// own.

#include <cmath>

#include "base/error.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

/// It reads the embeddings too, and has no residuals.
Value shared_transformer(const Scope& block, Value hidden, Value embeddings, const Rope& rope) {
  const Value both = rms_norm(block, "attn_norm_2", join(block, std::array{hidden, embeddings}));
  const float scale = std::sqrt(2 / static_cast<float>(read_key_size(block.settings())));
  const Value input = rms_norm(block, "ffn_norm", attention(block, both, {.rope = rope, .scale = scale}));
  const size_t width = block.count("feed_forward_length");
  Projection up = load_projection(block, "ffn_up", input.width, 2 * width);
  up.residual = low_rank_update(block, "ffn_up", input, 2 * width);
  Recorder& recorder = block.recorder();
  const Value wide = recorder.project(input, up);
  const Value gate = activate(block, recorder.add(SelectColumns{{{wide, 0, width}}}), Activation::gelu);
  return project_back(block, "ffn_down", multiply(block, gate, recorder.add(SelectColumns{{{wide, width, width}}})),
                      {});
}

void record(const Scope& model) {
  const Rope rope = model.settings().get("rope.is_used", false) ? scaled_rope(model, RopePairs::halves) : Rope();
  const size_t transformers = model.settings().count("shared_block_count");
  const Value embeddings = embed_tokens(model);
  Value hidden = embeddings;
  std::vector<Scope> hybrids;
  for (const Scope& block : model.blocks()) {
    Value input = hidden;
    if (block.has("shared_output.weight")) {
      hybrids.push_back(block);
      const Scope shared = block.with_all_rows().sharing(hybrids[(hybrids.size() - 1) % transformers]);
      input = project_back(block, "shared_output", shared_transformer(shared, hidden, embeddings, rope), hidden);
    }
    hidden = mamba2_mixer(block, rms_norm(block, "attn_norm", input), hidden);
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

/// A folder keeps a block's updates with the transformer, numbered through the hybrid blocks. One that was saved untied
/// has a transformer in every hybrid block, each with the updates of others too.
void import_updates(Import& folder) {
  constexpr auto lists = std::to_array<Rename>({{"self_attn.linear_q", "attn_q"},
                                                {"self_attn.linear_k", "attn_k"},
                                                {"self_attn.linear_v", "attn_v"},
                                                {"feed_forward.gate_up_proj", "ffn_up"}});
  const size_t transformers = folder.config().count("num_mem_blocks");
  std::vector<size_t> hybrids;
  for (size_t block = 0; block < count_blocks(folder); ++block) {
    if (!folder.has("layers.#.linear.weight", block)) continue;
    const size_t number = hybrids.size();
    hybrids.push_back(block);
    const size_t owner = folder.has("layers.#.shared_transformer.input_layernorm.weight", block)
                             ? block
                             : hybrids[number % transformers];
    for (const auto& [list, name] : lists) {
      const std::string from = fmt::format("layers.{}.shared_transformer.{}_adapter_list.{}.", owner, list, number);
      const std::string to = fmt::format("blk.{}.{}_lora_", block, name);
      folder.rename({{from + "0", to + "a"}, {from + "1", to + "b"}});
    }
  }
  for (const Rename& list : lists)
    folder.rename({{fmt::format("layers.#.shared_transformer.{}_adapter_list", list.from), ""}});
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  const size_t width = config.count("hidden_size");
  folder.assume(fmt::format(
      R"({{"intermediate_size": {}, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "num_mem_blocks": 1, "mamba_expand": 2,
      "mamba_d_conv": 4, "mamba_ngroups": 1, "time_step_min": 0.001, "tie_word_embeddings": true}})",
      4 * width));
  folder.override_setting("head_dim", static_cast<int64_t>(2 * width / config.count("num_attention_heads")));
  config.allow_only("hidden_act", {"gelu"});
  config.allow_only("use_long_context", {"false"});
  // The mixers' own norm has this one, whatever the others have.
  if (config.positive("rms_norm_eps") != 1e-5F) fail("the setting rms_norm_eps is not supported unless it is 1e-5");
  import_updates(folder);
  folder.respell_tensors(
      {{"layers.#.mamba_decoder", "layers.#"}, {"layers.#.shared_transformer.self_attn", "layers.#.self_attn"}});
  folder.rename({{"final_layernorm", "output_norm"},
                 {"layers.#.linear", "blk.#.shared_output"},
                 {"layers.#.shared_transformer.input_layernorm", "blk.#.attn_norm_2"},
                 {"layers.#.shared_transformer.pre_ff_layernorm", "blk.#.ffn_norm"},
                 {"layers.#.shared_transformer.feed_forward.gate_up_proj", "blk.#.ffn_up"},
                 {"layers.#.shared_transformer.feed_forward.down_proj", "blk.#.ffn_down"}});
  import_decoder(folder);
  import_rope(folder);
  folder.set("rope.is_used", config.get("use_mem_rope", false));
  folder.copy_counts({{"num_mem_blocks", "shared_block_count"}});
  copy_if_set(folder, {{"time_step_min", "ssm.time_step_min"}});
  import_mamba2(folder, "layers.#.mamba", {"n_mamba_heads", "mamba_d_state", "mamba_ngroups", "mamba_d_conv"},
                config.count("mamba_expand") * width);
}

}  // namespace

extern const Architecture zamba2{
    .name = "zamba2", .model_types = {"zamba2"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
