// Gemma 2 and 3, and EmbeddingGemma: norms before and after each layer, and a sliding window in most blocks.

#include <cmath>

#include "base/error.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

/// What published files do not state.
struct Habits {
  size_t period;
  size_t blocks_of_27b;  // that model alone has another scale
  bool is_encoder = false;
};

constexpr Habits second = {2, 46};
constexpr Habits third = {6, 62};
constexpr Habits encoder = {6, 0, true};
constexpr float usual_local_base = 10000;

std::optional<float> unstated_scale(const Scope& model, const Habits& habits) {
  if (model.count("block_count") != habits.blocks_of_27b) return std::nullopt;
  return std::sqrt(static_cast<float>(model.count("attention.head_count")) /
                   static_cast<float>(model.count("embedding_length")));
}

/// Returns the last rows, normalised.
Value record_blocks(const Scope& model, const Habits& habits, AttentionOptions options, const Rope& local) {
  const Rope global = options.rope;
  options.scale = unstated_scale(model, habits);
  options.sees_whole_images = true;
  Value hidden =
      place_images(model, embed_tokens(model, std::sqrt(static_cast<float>(model.count("embedding_length")))));
  for (const Scope& block : model.blocks()) {
    options.window = sliding_window(block, habits.period);
    if (habits.is_encoder) options.window = to_both_sides(options.window);
    options.rope = options.window > 0 ? local : global;
    hidden = sandwich_block(block, hidden, options, {.activation = Activation::gelu_tanh});
  }
  return rms_norm(model, "output_norm", hidden);
}

void record_second(const Scope& model) {
  if (model.settings().find("attention.sliding_window") == nullptr)
    fail("this Gemma 2 model states no sliding window, as files from June 2024 do not; get a newer file");
  const Rope rope = scaled_rope(model, RopePairs::halves);
  const float cap = model.settings().find_positive("attn_logit_softcapping").value_or(0);
  output_logits(model, record_blocks(model, second, {.rope = rope, .cap = cap}, rope));
}

Value record_third_blocks(const Scope& model, const Habits& habits) {
  const Rope global = scaled_rope(model, RopePairs::halves);
  return record_blocks(model, habits, {.rope = global, .head_norms = HeadNorms::each},
                       window_rope(model, RopePairs::halves, usual_local_base));
}

void record_third(const Scope& model) { output_logits(model, record_third_blocks(model, third)); }

void record_embedder(const Scope& model) {
  attend_both_ways(model);
  // These two are for logits, of which it has none.
  model.settings().find("final_logit_softcapping");
  model.pass_over("output.");
  output_embeddings(model, record_third_blocks(model, encoder));
}

void import_either(Import& folder, size_t period) {
  const Settings& config = folder.config();
  // The multimodal folders state only what differs from these.
  folder.assume(R"({"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "head_dim": 256,
                    "num_attention_heads": 8, "num_key_value_heads": 4, "query_pre_attn_scalar": 256,
                    "sliding_window": 4096, "tie_word_embeddings": true})");
  config.allow_only("hidden_activation", {"gelu_pytorch_tanh", "gelu_new"});
  import_sandwich_norms(folder);
  import_decoder(folder);
  import_rope(folder, {.layer_type = "full_attention"});
  import_window(folder, [&](size_t block) { return slides_at_period(block, period); });
  folder.set("attention.scale", 1 / std::sqrt(config.positive("query_pre_attn_scalar")));
  copy_if_set(folder, {{"final_logit_softcapping", "final_logit_softcapping"},
                       {"attn_logit_softcapping", "attn_logit_softcapping"}});
  add_one(folder, {"norm.weight"});
}

void import_second(Import& folder) {
  folder.config().allow_only("use_bidirectional_attention", {"false"});
  folder.assume(
      R"({"max_position_embeddings": 8192, "final_logit_softcapping": 30.0, "attn_logit_softcapping": 50.0})");
  import_either(folder, second.period);
}

void import_third(Import& folder) {
  const Settings& config = folder.config();
  if (folder.settings().get("attention.causal", true)) config.allow_only("use_bidirectional_attention", {"false"});
  folder.assume(R"({"max_position_embeddings": 131072, "rope_theta": 1000000})");
  config.allow_only("attn_logit_softcapping", {});
  folder.rename({{"vision_tower", ""}, {"multi_modal_projector", ""}});
  import_either(folder, config.count("sliding_window_pattern", {.fallback = third.period}));
  import_window_rope(folder, config.positive("rope_local_base_freq", usual_local_base));
}

bool attends_both_ways(const Settings& config) { return config.get("use_bidirectional_attention", false); }

void import_embedder(Import& folder) {
  import_encoder(folder);
  import_third(folder);
}

}  // namespace

extern const Architecture gemma_embedding{.name = "gemma-embedding",
                                          .model_types = {"gemma3_text"},
                                          .import_folder = import_embedder,
                                          .record = record_embedder,
                                          .claims = attends_both_ways};
extern const Architecture gemma2{
    .name = "gemma2", .model_types = {"gemma2"}, .import_folder = import_second, .record = record_second};
extern const Architecture gemma3{
    .name = "gemma3", .model_types = {"gemma3", "gemma3_text"}, .import_folder = import_third, .record = record_third};

}  // namespace puna::architectures
