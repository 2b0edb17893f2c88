// Falcon-H1: attention and Mamba-2 side by side in each block.

#include <algorithm>

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  rotary_decoder(model, {}, [](const Scope& block, const Rope& rope, Value hidden) {
    const Value normed = rms_norm(block, "attn_norm", hidden);
    hidden = attention(block, normed, {.rope = rope, .residual = hidden});
    hidden = mamba2_mixer(block, normed, hidden, block.has("ssm_norm.weight"));
    // GGUF has this one without ".weight".
    const Norm norm{.input = hidden, .weight = block.weight("ffn_norm", {hidden.width}), .epsilon = rms_epsilon(block)};
    return feed_forward(block, block.recorder().add(norm), {.residual = hidden});
  });
}

std::vector<float> read_factors(const Settings& config, std::string_view key, size_t count) {
  const std::vector<double> listed = config.numbers(key);
  if (!listed.empty() && listed.size() != count)
    fail("the setting {} should list {} factors, but lists {}", key, count, listed.size());
  return listed.empty() ? std::vector(count, 1.0F) : std::vector<float>(listed.begin(), listed.end());
}

/// The model was trained with a factor on most products. GGUF has them in the weights.
void fold_factors(Import& folder, bool has_head) {
  const Settings& config = folder.config();
  const auto factor = [&](const std::string& name) { return config.positive(name + "_multiplier", 1); };
  const auto fold = [&](std::initializer_list<std::string_view> endings, float by) {
    for (const std::string_view ending : endings) {
      if (by != 1)
        folder.transform(ending,
                         [by](const Tensor& tensor) { return map_values(tensor, [by](float x) { return x * by; }); });
    }
  };
  const std::vector<float> dense = read_factors(config, "mlp_multipliers", 2);
  fold({"token_embd.weight"}, factor("embedding"));
  // A head that is a copy of the embeddings keeps its own values, and stays.
  const bool is_tied = config.get("tie_word_embeddings", false) && !has_head;
  fold({"output_norm.weight"}, factor("lm_head") / (is_tied ? factor("embedding") : 1));
  fold({"attn_q.weight", "attn_k.weight", "attn_v.weight"}, factor("attention_in"));
  fold({"attn_k.weight", "attn_k.bias"}, factor("key"));
  fold({"attn_output.weight", "attn_output.bias"}, factor("attention_out"));
  fold({"ffn_gate.weight", "ffn_gate.bias"}, dense[0]);
  fold({"ffn_down.weight", "ffn_down.bias"}, dense[1]);
  fold({"ssm_in.weight"}, factor("ssm_in"));
  fold({"ssm_out.weight", "ssm_out.bias"}, factor("ssm_out"));

  // For the gate, x, B, C and the steps.
  const std::vector<float> parts = read_factors(config, "ssm_multipliers", 5);
  const size_t inner = folder.settings().count("ssm.inner_size");
  const size_t state = config.count("mamba_n_groups") * config.count("mamba_d_state");
  const std::array ends = {inner, 2 * inner, 2 * inner + state, 2 * (inner + state)};
  for (const auto* ending : {"ssm_in.weight", "ssm_in.bias"}) {
    folder.transform(ending, [&](const Tensor& tensor) {
      return scale_rows(tensor, [=](size_t row) {
        return parts[static_cast<size_t>(std::ranges::upper_bound(ends, row) - ends.begin())];
      });
    });
  }
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(
      R"({"rms_norm_eps": 1e-5, "mamba_expand": 2, "mamba_n_groups": 1, "mamba_d_conv": 4, "mamba_norm_before_gate": true})");
  config.allow_only("hidden_act", {"silu", "swish"});
  if (config.get("mamba_rms_norm", false)) config.allow_only("mamba_norm_before_gate", {"false"});
  const bool has_head = folder.has("lm_head.weight");
  folder.rename({{"final_layernorm", "output_norm"},
                 {"layers.#.pre_ff_layernorm.weight", "blk.#.ffn_norm"},
                 {"layers.#.feed_forward.gate_proj", "blk.#.ffn_gate"},
                 {"layers.#.feed_forward.up_proj", "blk.#.ffn_up"},
                 {"layers.#.feed_forward.down_proj", "blk.#.ffn_down"}});
  import_decoder(folder);
  import_rope(folder);
  import_mamba2(folder, "layers.#.mamba", {"mamba_n_heads", "mamba_d_state", "mamba_n_groups", "mamba_d_conv"},
                config.count("mamba_d_ssm", {.fallback = config.count("mamba_expand") * config.count("hidden_size")}));
  fold_factors(folder, has_head);
}

}  // namespace

extern const Architecture falcon_h1{.name = "falcon-h1",
                                    .model_types = {"falcon_h1"},
                                    .import_folder = import_folder,
                                    .record = record,
                                    .rows = ImportedRows::changed};

}  // namespace puna::architectures
