// Gemma 3: norms before and after each layer, and a sliding window in five blocks of every six.

#include <cmath>

#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

constexpr size_t usual_period = 6;
constexpr float usual_local_base = 10000;

/// Published files do not state their scale. Only the 27B model, known by its depth, has an unusual one.
std::optional<float> unstated_scale(const Settings& settings) {
  constexpr size_t blocks_of_27b = 62;
  if (settings.count("block_count") != blocks_of_27b) return std::nullopt;
  return std::sqrt(static_cast<float>(read_heads(settings).count) /
                   static_cast<float>(settings.count("embedding_length")));
}

void record(const Scope& model) {
  const Settings& settings = model.settings();
  const Rope global = scaled_rope(model, RopePairs::halves);
  const Rope local = plain_rope(model, RopePairs::halves, settings.positive("rope.freq_base_swa", usual_local_base));
  Value hidden = embed_tokens(model, std::sqrt(static_cast<float>(settings.count("embedding_length"))));
  for (const Scope& block : model.blocks()) {
    const size_t window = sliding_window(block, usual_period);
    const Value attended = attention(
        block, rms_norm(block, "attn_norm", hidden),
        {.rope = window > 0 ? local : global, .head_norms = true, .window = window, .scale = unstated_scale(settings)});
    hidden = rms_norm(block, "post_attention_norm", attended, block.wanted_rows(hidden));
    const Value fed =
        gated_feed_forward(block, rms_norm(block, "ffn_norm", hidden), {.activation = Activation::gelu_tanh});
    hidden = rms_norm(block, "post_ffw_norm", fed, hidden);
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_attention(Import& folder) {
  const Settings& config = folder.config();
  config.allow_only("attn_logit_softcapping", {});
  config.allow_only("use_bidirectional_attention", {"false"});
  folder.set("attention.scale", 1 / std::sqrt(config.positive("query_pre_attn_scalar")));

  const size_t period = config.count("sliding_window_pattern", {.fallback = usual_period});
  import_window(folder, [&](size_t block) { return slides_at_period(block, period); });

  import_rope(folder, "full_attention");
  const Settings local = rope_config(folder, "sliding_attention");
  local.allow_only("rope_type", {"default"});
  folder.set("rope.freq_base_swa",
             local.positive("rope_theta", config.positive("rope_local_base_freq", usual_local_base)));
}

void import_folder(Import& folder) {
  // The multimodal folders state only what differs from these.
  folder.assume(R"({"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "head_dim": 256,
                    "num_attention_heads": 8, "num_key_value_heads": 4, "query_pre_attn_scalar": 256,
                    "max_position_embeddings": 131072, "sliding_window": 4096, "rope_theta": 1000000,
                    "tie_word_embeddings": true})");
  folder.config().allow_only("hidden_activation", {"gelu_pytorch_tanh", "gelu_new"});
  // Before import_decoder, to which post_attention_layernorm means the norm of the feed-forward layer.
  folder.rename({{"layers.#.post_attention_layernorm", "blk.#.post_attention_norm"},
                 {"layers.#.pre_feedforward_layernorm", "blk.#.ffn_norm"},
                 {"layers.#.post_feedforward_layernorm", "blk.#.post_ffw_norm"},
                 {"vision_tower", ""},
                 {"multi_modal_projector", ""}});
  import_decoder(folder);
  import_attention(folder);
  if (const auto cap = folder.config().find_positive("final_logit_softcapping"))
    folder.set("final_logit_softcapping", *cap);
  folder.transform("norm.weight",
                   [](const Tensor& tensor) { return map_values(tensor, [](float x) { return x + 1; }); });
}

}  // namespace

extern const Architecture gemma3{
    .name = "gemma3", .model_types = {"gemma3", "gemma3_text"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
