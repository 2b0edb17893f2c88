// Whisper: an encoder that reads a spectrum, and a decoder with learnt positions that writes its text.

#include <cmath>

#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/speech_shape.h"

namespace puna::architectures {
namespace {

Value dense_layer(const Scope& block, Value hidden) {
  return feed_forward(block, layer_norm(block, "ffn_norm", hidden), {Activation::gelu, Gate::none, hidden});
}

Attention attention_form(const Scope& scope) {
  const Heads heads = read_heads(scope);
  return {.scale = 1 / std::sqrt(static_cast<float>(heads.key_size)), .stream = declare_stream(scope, heads)};
}

Value add_positions(const Scope& part, Value hidden, Value positions, size_t count) {
  const Weight table = part.weight("position_embd.weight", {count, hidden.width});
  return add(part, hidden, part.recorder().add(Embed{.ids = positions, .table = table}));
}

/// A convolution of three taps, as a product with three rows side by side.
Projection load_convolution(const Scope& encoder, const std::string& name, size_t inputs, size_t outputs) {
  const Weight taps = encoder.weight(name + ".weight", {outputs, inputs, 3});
  return {.weight = std::make_shared<const Tensor>(reshape(transpose_each(*taps), {outputs, 3 * inputs})),
          .bias = encoder.weight(name + ".bias", {outputs}),
          .activation = Activation::gelu};
}

/// The second convolution has a stride of 2, so each row makes the three results of the first that it needs. That
/// computes some twice, but no row reads another.
Value convolve(const Scope& encoder, const SpeechShape& shape) {
  Recorder& recorder = encoder.recorder();
  const size_t bands = shape.mel_bands;
  const Value features = recorder.input("features", Rows::tokens, frames_in_feature_row * bands + 1);
  const Projection first = load_convolution(encoder, "conv1", bands, shape.width);
  std::array<Value, 3> taps;
  for (size_t tap = 0; tap < taps.size(); ++tap)
    taps[tap] = recorder.project(recorder.add(SelectColumns{{{features, tap * bands, 3 * bands}}}), first);
  taps[0] = multiply(encoder, taps[0], recorder.add(SelectColumns{{{features, features.width - 1, 1}}}));
  return recorder.project(join(encoder, taps), load_convolution(encoder, "conv2", shape.width, shape.width));
}

Value encode(const Scope& encoder, const SpeechShape& shape) {
  const Value positions = encoder.recorder().input("source_positions", Rows::tokens, 1);
  Value hidden = add_positions(encoder, convolve(encoder, shape), positions, shape.source_rows);
  // No later step reads an encoder's keys, so its blocks write over each other's.
  const Attention form = attention_form(encoder);
  for (const Scope& block : encoder.blocks())
    hidden = dense_layer(block, attend_within(block, layer_norm(block, "attn_norm", hidden), form, hidden));
  return layer_norm(encoder, "output_norm", hidden);
}

void record(const Scope& model) {
  const SpeechShape shape = read_speech_shape(model.metadata()).value();
  Recorder& recorder = model.recorder();
  const Scope decoder = model.part("dec.");
  const std::vector<Scope> blocks = decoder.blocks("decoder_block_count");
  const auto of_alignment_heads = [&](const std::vector<Value>& by_block) {
    const size_t size = by_block[0].width / shape.heads;
    SelectColumns chosen;
    for (const auto& [block, head] : read_alignment_heads(model.settings(), shape))
      chosen.parts.push_back({by_block[block], head * size, size});
    return recorder.add(chosen);
  };

  recorder.set_stage(Stage::source);
  const Value source = encode(model.part("enc."), shape);
  std::vector<Attention> forms;
  std::vector<Value> keys(blocks.size());
  for (const Scope& block : blocks)
    keys[block.index()] = store_source(block, source, forms.emplace_back(attention_form(block)).stream);
  recorder.output("source_keys", of_alignment_heads(keys));

  recorder.set_stage(Stage::main);
  std::vector<Value> queries(blocks.size());
  Value hidden = add_positions(decoder, embed_tokens(model), recorder.positions(), shape.reply_tokens);
  for (const Scope& block : blocks) {
    const Attention& form = forms[block.index()];
    hidden = attend_within(block, layer_norm(block, "attn_norm", hidden), form, hidden);
    const Value normed = layer_norm(block, "cross_attn_norm", hidden);
    hidden = dense_layer(block, attend_to_source(block, normed, form, hidden, &queries[block.index()]));
  }
  recorder.output("source_queries", blocks.back().wanted_rows(of_alignment_heads(queries)));
  recorder.output("logits", project_logits(model, layer_norm(decoder, "output_norm", hidden)));
}

/// Each part has a name in transformers, and OpenAI's, which whisper.cpp's files keep.
void import_side(Import& folder, const std::string& from, const std::string& to) {
  const auto rename = [&](const std::string& usual, const std::string& original, const std::string& name) {
    folder.rename({{from + usual, to + name}, {from + original, to + name}});
  };
  const auto rename_in_blocks = [&](const std::string& usual, const std::string& original, const std::string& name) {
    rename("layers.#." + usual, "blocks.#." + original, "blk.#." + name);
  };
  for (const auto& [usual, name] :
       {std::pair<std::string, std::string>{"self_attn", "attn"}, {"encoder_attn", "cross_attn"}}) {
    rename_in_blocks(usual + "_layer_norm", name + "_ln", name + "_norm");
    rename_in_blocks(usual + ".q_proj", name + ".query", name + "_q");
    rename_in_blocks(usual + ".k_proj", name + ".key", name + "_k");
    rename_in_blocks(usual + ".v_proj", name + ".value", name + "_v");
    rename_in_blocks(usual + ".out_proj", name + ".out", name + "_o");
  }
  rename_in_blocks("final_layer_norm", "mlp_ln", "ffn_norm");
  rename_in_blocks("fc1", "mlp.0", "ffn_up");
  rename_in_blocks("fc2", "mlp.2", "ffn_down");
  rename("layer_norm", to == "enc." ? "ln_post" : "ln", "output_norm");
  rename("embed_positions.weight", "positional_embedding", "position_embd.weight");
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"max_source_positions": 1500, "max_target_positions": 448, "num_mel_bins": 80,
                    "tie_word_embeddings": true})");
  config.allow_only("activation_function", {"gelu"});
  config.allow_only("scale_embedding", {"false"});
  config.allow_only("decoder_attention_heads", {std::to_string(config.count("encoder_attention_heads"))});
  folder.copy_counts({{"max_source_positions", "audio.context_length"},
                      {"num_mel_bins", "audio.mel_count"},
                      {"max_target_positions", "context_length"},
                      {"d_model", "embedding_length"},
                      {"encoder_layers", "block_count"},
                      {"decoder_layers", "decoder_block_count"},
                      {"encoder_attention_heads", "attention.head_count"}});
  folder.set_count("feed_forward_length", config.count("encoder_ffn_dim", {.fallback = 4 * config.count("d_model")}));
  folder.set("attention.layer_norm_epsilon", 1e-5F);
  constexpr size_t english_tokens = 51864;
  folder.set("multilingual", config.count("vocab_size") != english_tokens);
  folder.rename({{"encoder.conv1", "enc.conv1"},
                 {"encoder.conv2", "enc.conv2"},
                 {"decoder.embed_tokens", "token_embd"},
                 {"decoder.token_embedding", "token_embd"},
                 {"proj_out", "output"}});
  import_side(folder, "encoder.", "enc.");
  import_side(folder, "decoder.", "dec.");
  // whisper.cpp has the convolutions' biases as columns.
  folder.transform(".bias", [](const Tensor& bias) { return reshape(bias, {bias.elements()}); });
}

}  // namespace

extern const Architecture whisper{
    .name = "whisper", .model_types = {"whisper"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
