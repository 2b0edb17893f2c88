// ModernBERT: an encoder with norms before its layers, rotary positions, and a window in most blocks.

#include <algorithm>

#include "base/error.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

constexpr size_t usual_period = 3;
constexpr float usual_local_base = 10000;

Value norm(const Scope& scope, const std::string& name, Value input) {
  return layer_norm(scope, name, input, scope.has(name + ".bias"));
}

/// The mean of a text's rows, in each of them: attention whose scores are all zero.
Value mean_of_text(const Scope& model, Value hidden) {
  Recorder& recorder = model.recorder();
  const size_t heads = model.count("attention.head_count");
  const Stream stream =
      recorder.stream({.key_heads = heads, .key_size = hidden.width / heads, .value_size = hidden.width / heads});
  const Value queries = recorder.add(
      StoreKeys{.queries = multiply(model, hidden, 0), .keys = hidden, .values = hidden, .stream = stream});
  return recorder.add(Attention{.queries = queries, .stream = stream});
}

void record_outputs(const Scope& last_block, const Scope& model, Value hidden) {
  Recorder& recorder = model.recorder();
  recorder.output("embeddings", project_embeddings(model, last_block.wanted_rows(hidden)));
  // Without a classifier, what there is of the head filled in masked words.
  if (!model.has("cls.output.weight")) return model.pass_over("cls.");
  // llama.cpp's files do not say, and it takes the mean.
  model.settings().allow_only("classifier.pooling", {"mean", "cls"});
  if (model.settings().get<std::string>("classifier.pooling", "mean") == "mean") hidden = mean_of_text(model, hidden);
  Projection dense = load_projection(model, "cls", hidden.width, hidden.width);
  dense.activation = Activation::gelu;
  const Value normed = norm(model, "cls.norm", recorder.project(last_block.wanted_rows(hidden), dense));
  const size_t labels = model.peek("cls.output.weight").rows();
  recorder.output("scores", recorder.project(normed, load_projection(model, "cls.output", normed.width, labels)));
}

void record(const Scope& model) {
  attend_both_ways(model);
  model.settings().allow_only("hidden_activation", {"gelu", "silu", "swish"});
  const bool has_gelu = model.settings().get<std::string>("hidden_activation", "gelu") == "gelu";
  const Rope global = scaled_rope(model, RopePairs::halves);
  const Rope local = window_rope(model, RopePairs::halves, usual_local_base);
  const std::vector<Scope> blocks = model.blocks();
  Value hidden = norm(model, "token_embd_norm", embed_tokens(model));
  for (const Scope& each : blocks) {
    const Scope block = each.with_all_rows();
    const size_t window = to_both_sides(sliding_window(block, usual_period, true));
    const Value normed = block.index() > 0 || block.has("attn_norm.weight") ? norm(block, "attn_norm", hidden) : hidden;
    hidden = attention(block, normed, {.rope = window > 0 ? local : global, .window = window, .residual = hidden});
    hidden = feed_forward(
        block, norm(block, "ffn_norm", hidden),
        {.activation = has_gelu ? Activation::gelu : Activation::silu, .gate = Gate::fused, .residual = hidden});
  }
  record_outputs(blocks.back(), model, norm(model, "output_norm", hidden));
}

void import_blocks(Import& folder) {
  const size_t stated = folder.config().count("global_attn_every_n_layers", {.fallback = usual_period});
  folder.respell({{"local_attention", "sliding_window"}});
  const std::vector<bool> slides = import_window(folder, [&](size_t block) { return block % stated != 0; });
  const auto period = static_cast<size_t>(std::find(slides.begin() + 1, slides.end(), false) - slides.begin());
  bool is_periodic = true;
  for (size_t block = 0; block < slides.size(); ++block) is_periodic &= slides[block] == (block % period != 0);
  folder.set("attention.sliding_window_pattern", is_periodic ? MetadataValue(static_cast<uint32_t>(period)) : slides);
}

void import_head(Import& folder) {
  if (!folder.has("classifier.weight")) return folder.rename({{"head", ""}, {"decoder", ""}});
  const auto* classes = folder.config().find_strings("architectures");
  if (classes != nullptr && classes->size() > 0 && !(*classes)[0].ends_with("ForSequenceClassification"))
    fail("the model is a {}, which is not supported; only a ranker's head is", quote((*classes)[0]));
  folder.config().allow_only("classifier_activation", {"gelu"});
  folder.set("classifier.pooling", folder.config().get<std::string>("classifier_pooling", "cls"));
  folder.rename({{"head.dense", "cls"}, {"head.norm", "cls.norm"}, {"classifier", "cls.output"}});
  folder.set_pooling(Pooling::rank);
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"local_attention": 128, "global_rope_theta": 160000})");
  folder.respell({{"global_rope_theta", "rope_theta"}});
  config.allow_only("rope_scaling.rope_type", {"default"});
  folder.copy_counts({{"max_position_embeddings", "context_length"},
                      {"hidden_size", "embedding_length"},
                      {"intermediate_size", "feed_forward_length"},
                      {"num_hidden_layers", "block_count"},
                      {"num_attention_heads", "attention.head_count"}});
  folder.set_count("rope.dimension_count", config.count("hidden_size") / config.count("num_attention_heads"));
  folder.set("attention.layer_norm_epsilon", config.positive("norm_eps", 1e-5F));
  folder.set("hidden_activation", config.get<std::string>("hidden_activation", "gelu"));
  import_encoder(folder);
  import_blocks(folder);
  import_rope(folder, {.layer_type = "full_attention"});
  import_window_rope(folder, config.positive("local_rope_theta", usual_local_base));
  import_head(folder);
  folder.rename({{"embeddings.tok_embeddings", "token_embd"},
                 {"embeddings.norm", "token_embd_norm"},
                 {"layers.#.attn_norm", "blk.#.attn_norm"},
                 {"layers.#.attn.Wqkv", "blk.#.attn_qkv"},
                 {"layers.#.attn.Wo", "blk.#.attn_output"},
                 {"layers.#.mlp_norm", "blk.#.ffn_norm"},
                 {"layers.#.mlp.Wi", "blk.#.ffn_up"},
                 {"layers.#.mlp.Wo", "blk.#.ffn_down"},
                 {"final_norm", "output_norm"}});
}

}  // namespace

extern const Architecture modern_bert{
    .name = "modern-bert", .model_types = {"modernbert"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
