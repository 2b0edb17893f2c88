// Gemma 4: larger heads in the blocks without a window, and late blocks that attend to the keys of earlier ones. The
// small models give each block an embedding of its own, and one model has experts beside its dense layers.

#include <cmath>

#include <fmt/format.h>

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

constexpr FeedForwardOptions gelu = {.activation = Activation::gelu_tanh};

float inverse_root(size_t count) { return 1 / std::sqrt(static_cast<float>(count)); }

/// A run for each block, or nothing.
Value embed_for_blocks(const Scope& model, Value hidden, size_t blocks) {
  const size_t size = model.count("embedding_length_per_layer_input", {.fallback = 0, .least = 0});
  if (size == 0) return {};
  Recorder& recorder = model.recorder();
  const Value projected =
      recorder.project(hidden, load_projection(model, "per_layer_model_proj", hidden.width, blocks * size));
  const Value normed =
      head_norm(model, "per_layer_proj_norm", multiply(model, projected, inverse_root(hidden.width)), blocks);
  const Weight table =
      model.weight("per_layer_token_embd.weight", {model.peek("token_embd.weight").rows(), blocks * size});
  const Value embedded = recorder.add(Embed{.ids = recorder.tokens(), .table = table, .scale = 1 / inverse_root(size)});
  return multiply(model, add(model, normed, embedded), inverse_root(2));
}

Value add_own_embedding(const Scope& block, Value hidden, Value for_blocks) {
  Recorder& recorder = block.recorder();
  const size_t size = block.count("embedding_length_per_layer_input");
  const Value own = recorder.add(SelectColumns{{{block.wanted_rows(for_blocks), block.index() * size, size}}});
  Projection gate = load_projection(block, "inp_gate", hidden.width, size);
  gate.activation = gelu.activation;
  return rms_norm(block, "post_norm",
                  project_back(block, "proj", multiply(block, recorder.project(hidden, gate), own), {}), hidden);
}

Value feed(const Scope& block, Value hidden) {
  const Value dense = feed_forward(block, rms_norm(block, "ffn_norm", hidden), gelu);
  if (!block.has("ffn_gate_inp.weight")) return dense;
  const Value normed = block.recorder().add(Norm{
      .input = hidden, .weight = block.weight("ffn_gate_inp.scale", {hidden.width}), .epsilon = rms_epsilon(block)});
  const Value routed = multiply(block, normed, inverse_root(hidden.width));
  const Value mixed = mixture_of_experts(block, rms_norm(block, "pre_ffw_norm_2", hidden), gelu, {}, routed);
  return rms_norm(block, "post_ffw_norm_2", mixed, rms_norm(block, "post_ffw_norm_1", dense));
}

void record(const Scope& model) {
  const std::vector<Scope> blocks = model.blocks();
  const size_t sharing =
      model.count("attention.shared_kv_layers", {.fallback = 0, .least = 0, .most = blocks.size() - 1});
  // These two are by whether a block has the window.
  const std::array ropes = {scaled_rope(model, RopePairs::halves), window_rope(model, RopePairs::halves, 10000)};
  std::array<std::optional<Stream>, 2> streams;
  Value hidden = place_images(model, embed_tokens(model, 1 / inverse_root(model.count("embedding_length"))));
  const Value for_blocks = embed_for_blocks(model, hidden, blocks.size());
  // Published files do not state this. The small models alone read an image in order.
  const bool sees_whole_images = model.settings().get("attention.whole_images", !for_blocks);
  for (const Scope& block : blocks) {
    const size_t window = sliding_window(block);
    const size_t kind = window > 0 ? 1 : 0;
    if (block.index() + sharing < blocks.size()) streams[kind].reset();
    const Value attended = attention(block, rms_norm(block, "attn_norm", hidden),
                                     {.rope = ropes[kind],
                                      .head_norms = HeadNorms::each,
                                      .window = window,
                                      .scale = 1,
                                      .normalizes_values = true,
                                      .sees_whole_images = sees_whole_images && window > 0,
                                      .shared = &streams[kind]});
    hidden = rms_norm(block, "post_attention_norm", attended, block.wanted_rows(hidden));
    hidden = rms_norm(block, "post_ffw_norm", feed(block, hidden), hidden);
    if (for_blocks) hidden = add_own_embedding(block, hidden, for_blocks);
    if (const Weight scale = block.optional_weight("layer_output_scale.weight", {1}))
      hidden = multiply(block, hidden, scale->to_floats()[0]);
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

/// transformers 5 lists what differs in each block, under its number with as many digits as the last one's.
size_t count_in_block(const Settings& config, size_t block, std::string_view key, size_t usual) {
  const size_t digits = std::to_string(config.count("num_hidden_layers") - 1).size();
  return config.count(fmt::format("per_layer_config.{:0{}}.{}", block, digits, key),
                      {.fallback = usual, .most = most_head_columns});
}

void import_blocks(Import& folder) {
  const Settings& config = folder.config();
  const size_t blocks = count_blocks(folder);
  const std::vector<bool> slides =
      import_window(folder, [&](size_t block) { return block + 1 < blocks && slides_at_period(block, 6); });
  folder.set("attention.sliding_window_pattern", slides);
  for (size_t block = 0; block < blocks; ++block) {
    const size_t size =
        count_in_block(config, block, "head_dim", config.count(slides[block] ? "head_dim" : "global_head_dim"));
    for (const std::string key : {"attention.key_length", "attention.value_length", "rope.dimension_count"})
      folder.set_count(slides[block] ? key + "_swa" : key, size);
  }
  folder.set_by_block("attention.head_count_kv", [&](size_t block) {
    const size_t usual = config.count("num_key_value_heads");
    const bool has_own = !slides[block] && config.get("attention_k_eq_v", false);
    return count_in_block(config, block, "num_key_value_heads",
                          has_own ? config.count("num_global_key_value_heads", {.fallback = usual}) : usual);
  });
  const size_t sharing = config.count("num_kv_shared_layers", {.least = 0});
  folder.set_count("attention.shared_kv_layers", sharing);
  folder.set_by_block("feed_forward_length", [&](size_t block) {
    return config.count("intermediate_size") *
           (block + sharing >= blocks && config.get("use_double_wide_mlp", false) ? 2 : 1);
  });
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  if (config.get<std::string>("model_type", "").starts_with("gemma4_unified"))
    folder.assume(R"({"sliding_window": 1024, "hidden_size_per_layer_input": 0})");
  folder.assume(R"({"head_dim": 256, "global_head_dim": 512, "tie_word_embeddings": true, "sliding_window": 512,
                    "hidden_size_per_layer_input": 256, "num_kv_shared_layers": 0})");
  config.allow_only("hidden_activation", {"gelu_pytorch_tanh", "gelu_new"});
  config.allow_only("use_bidirectional_attention", {"vision"});
  folder.set("attention.whole_images", config.find("use_bidirectional_attention") != nullptr);
  for (const auto* other : {"vision_tower", "audio_tower", "embed_vision", "embed_audio", "vision_embedder"})
    folder.rename({{other, ""}});
  folder.rename({{"embed_tokens_per_layer", "per_layer_token_embd"},
                 {"per_layer_model_projection", "per_layer_model_proj"},
                 {"per_layer_projection_norm", "per_layer_proj_norm"},
                 {"layers.#.per_layer_input_gate", "blk.#.inp_gate"},
                 {"layers.#.per_layer_projection", "blk.#.proj"},
                 {"layers.#.post_per_layer_input_norm", "blk.#.post_norm"},
                 {"layers.#.layer_scalar", "blk.#.layer_output_scale.weight"},
                 {"layers.#.router.proj", "blk.#.ffn_gate_inp"},
                 {"layers.#.router.scale", "blk.#.ffn_gate_inp.scale"},
                 {"layers.#.router.per_expert_scale", "blk.#.ffn_down_exps.scale"},
                 {"layers.#.pre_feedforward_layernorm_2", "blk.#.pre_ffw_norm_2"},
                 {"layers.#.post_feedforward_layernorm_1", "blk.#.post_ffw_norm_1"},
                 {"layers.#.post_feedforward_layernorm_2", "blk.#.post_ffw_norm_2"}});
  import_sandwich_norms(folder);
  import_decoder(folder);
  import_blocks(folder);
  import_rope(folder, {.layer_type = "full_attention", .may_be_partial = true});
  import_window_rope(folder, 10000);
  folder.set_count("embedding_length_per_layer_input", config.count("hidden_size_per_layer_input", {.least = 0}));
  copy_if_set(folder, {{"final_logit_softcapping", "final_logit_softcapping"}});
  if (config.get("enable_moe_block", false)) import_experts(folder, {.layer = "layers.#"});
}

}  // namespace

extern const Architecture gemma4{.name = "gemma4",
                                 .model_types = {"gemma4", "gemma4_text", "gemma4_unified", "gemma4_unified_text"},
                                 .import_folder = import_folder,
                                 .record = record};

}  // namespace puna::architectures
