// T5 and Flan-T5: an encoder and a decoder, whose only sense of position is a bias on the distance between tokens.

#include <cmath>

#include "layers/layers.h"
#include "models/architecture.h"

namespace puna::architectures {
namespace {

Value dense_layer(const Scope& block, Value hidden) {
  const bool is_gated = block.has("ffn_gate.weight");
  const Activation gelu = block.settings().get("exact_gelu", false) ? Activation::gelu : Activation::gelu_tanh;
  return feed_forward(block, rms_norm(block, "ffn_norm", hidden),
                      {is_gated ? gelu : Activation::relu, is_gated ? Gate::apart : Gate::none, hidden});
}

Value encode(const Scope& model) {
  const Scope encoder = model.part("enc.");
  const std::vector<Scope> blocks = encoder.blocks();
  // No later step reads an encoder's keys, so its blocks write over each other's.
  const Attention form{.stream = declare_stream(model, read_heads(model)),
                       .distance_bias = load_distance_bias(blocks.front(), true)};
  Value hidden = embed_tokens(model);
  for (const Scope& block : blocks)
    hidden = dense_layer(block, attend_within(block, rms_norm(block, "attn_norm", hidden), form, hidden));
  return rms_norm(encoder, "output_norm", hidden);
}

void record(const Scope& model) {
  const Settings& settings = model.settings();
  Recorder& recorder = model.recorder();
  const Scope decoder = model.part("dec.");
  const std::vector<Scope> blocks =
      decoder.blocks(settings.has_any("decoder_block_count") ? "decoder_block_count" : "block_count");
  recorder.set_stage(Stage::source);
  const Value source = encode(model);
  std::vector<Stream> streams;
  for (const Scope& block : blocks)
    store_source(block, source, streams.emplace_back(declare_stream(block, read_heads(block))));

  recorder.set_stage(Stage::main);
  const size_t tokens = model.peek("token_embd.weight").rows();
  recorder.start_replies_with(
      static_cast<Token>(settings.count("decoder_start_token_id", {.fallback = 0, .least = 0, .most = tokens - 1})));
  const Weight bias = load_distance_bias(blocks.front(), false);
  Value hidden = embed_tokens(model);
  for (const Scope& block : blocks) {
    block.pass_over("cross_attn_rel_b.");
    const Attention form{.stream = streams[block.index()], .distance_bias = bias};
    hidden = attend_within(block, rms_norm(block, "attn_norm", hidden), form, hidden);
    hidden = dense_layer(block, attend_to_source(block, rms_norm(block, "cross_attn_norm", hidden), form, hidden));
  }
  const float usual_scale = model.has("output.weight") ? 1 : 1 / std::sqrt(static_cast<float>(hidden.width));
  recorder.output("logits", project_logits(model, rms_norm(decoder, "output_norm", hidden),
                                           settings.positive("logit_scale", usual_scale)));
}

/// A block's layers are numbered: attention, in the decoder that to the source, and then the dense one.
void import_blocks(Import& folder, const std::string& from, const std::string& to, bool is_decoder) {
  const auto import_attention = [&](const std::string& layer, const std::string& kind, const std::string& name) {
    const std::string inner = layer + kind;
    folder.rename({{layer + "layer_norm", name + "_norm"},
                   {inner + ".q", name + "_q"},
                   {inner + ".k", name + "_k"},
                   {inner + ".v", name + "_v"},
                   {inner + ".o", name + "_o"}});
  };
  const std::string layers = from + "block.#.layer.";
  const std::string block = to + "blk.#.";
  import_attention(layers + "0.", "SelfAttention", block + "attn");
  if (is_decoder) import_attention(layers + "1.", "EncDecAttention", block + "cross_attn");
  const std::string dense = layers + (is_decoder ? "2." : "1.");
  folder.rename(
      {{layers + "0.SelfAttention.relative_attention_bias", block + "attn_rel_b"},
       {layers + "1.EncDecAttention.relative_attention_bias", ""},  // the first models kept one that nothing reads
       {dense + "layer_norm", block + "ffn_norm"},
       {dense + "DenseReluDense.wi", block + "ffn_up"},
       {dense + "DenseReluDense.wi_0", block + "ffn_gate"},
       {dense + "DenseReluDense.wi_1", block + "ffn_up"},
       {dense + "DenseReluDense.wo", block + "ffn_down"},
       {from + "final_layer_norm", to + "output_norm"},
       {from + "embed_tokens", ""}});
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(
      R"({"n_positions": 512, "relative_attention_num_buckets": 32, "relative_attention_max_distance": 128, "tie_word_embeddings": true})");
  config.allow_only("feed_forward_proj", {"relu", "gated-gelu"});
  if (config.get<std::string>("feed_forward_proj", "relu") == "relu") {
    config.allow_only("dense_act_fn", {"relu"});
  } else {
    config.allow_only("dense_act_fn", {"gelu_new", "gelu"});
    folder.set("exact_gelu", config.get<std::string>("dense_act_fn", "") == "gelu");
  }
  folder.set_count("block_count", config.count("num_layers", {.most = most_blocks}));
  folder.set_count("decoder_block_count", config.count("num_decoder_layers", {.fallback = config.count("num_layers")}));
  folder.copy_counts({{"n_positions", "context_length"},
                      {"d_model", "embedding_length"},
                      {"d_ff", "feed_forward_length"},
                      {"num_heads", "attention.head_count"},
                      {"d_kv", "attention.key_length"},
                      {"d_kv", "attention.value_length"},
                      {"relative_attention_num_buckets", "attention.relative_buckets_count"},
                      {"relative_attention_max_distance", "attention.relative_max_distance"}});
  folder.set_count("decoder_start_token_id", config.count("decoder_start_token_id", {.fallback = 0, .least = 0}));
  folder.set("attention.layer_norm_rms_epsilon", config.positive("layer_norm_epsilon", 1e-6F));
  const bool is_scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", true));
  folder.set("logit_scale", is_scaled ? 1 / std::sqrt(static_cast<float>(config.count("d_model"))) : 1.0F);
  folder.rename(
      {{folder.has("shared.weight") ? "shared" : "encoder.embed_tokens", "token_embd"}, {"lm_head", "output"}});
  import_blocks(folder, "encoder.", "enc.", false);
  import_blocks(folder, "decoder.", "dec.", true);
}

}  // namespace

extern const Architecture t5{.name = "t5", .model_types = {"t5"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
