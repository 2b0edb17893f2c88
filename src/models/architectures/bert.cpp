// BERT, RoBERTa and XLM-RoBERTa: encoders with learnt positions, for embedding and for ranking.

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_encoder(model, add_position_embeddings(model, embed_tokens(model))); }

/// RoBERTa's positions start after the number of its padding token.
void import_positions(Import& folder) {
  const Settings& config = folder.config();
  const bool is_bert = config.get<std::string>("model_type", "") == "bert";
  const size_t first = is_bert ? 0 : config.count("pad_token_id", {.fallback = 1, .least = 0}) + 1;
  const size_t count = config.count("max_position_embeddings", {.least = first + 1}) - first;
  folder.set_count("context_length", count);
  folder.add("position_embd.weight", slice_rows(folder.take("embeddings.position_embeddings.weight"), first, count));
}

/// The first models call a norm's weight and bias gamma and beta.
void import_norm(Import& folder, const std::string& from, const std::string& to) {
  folder.rename({{from + ".gamma", to + ".weight"}, {from + ".beta", to + ".bias"}, {from, to}});
}

void import_head(Import& folder) {
  if (folder.has("classifier.out_proj.weight")) {
    folder.rename({{"classifier.dense", "cls"}, {"classifier.out_proj", "cls.output"}});
    folder.set_pooling(Pooling::rank);
  } else if (folder.has("classifier.weight")) {
    if (!folder.has("pooler.dense.weight")) fail("the model labels single tokens, which is not supported");
    folder.rename({{"pooler.dense", "cls"}, {"classifier", "cls.output"}});
    folder.set_pooling(Pooling::rank);
  }
  folder.rename({{"pooler", ""}});
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  config.allow_only("hidden_act", {"gelu"});
  config.allow_only("position_embedding_type", {"absolute"});
  folder.copy_counts({{"hidden_size", "embedding_length"},
                      {"intermediate_size", "feed_forward_length"},
                      {"num_hidden_layers", "block_count"},
                      {"num_attention_heads", "attention.head_count"}});
  folder.set("attention.layer_norm_epsilon", config.positive("layer_norm_eps", 1e-12F));
  import_encoder(folder);
  import_positions(folder);
  import_head(folder);
  import_norm(folder, "embeddings.LayerNorm", "token_embd_norm");
  import_norm(folder, "encoder.layer.#.attention.output.LayerNorm", "blk.#.attn_output_norm");
  import_norm(folder, "encoder.layer.#.output.LayerNorm", "blk.#.layer_output_norm");
  folder.rename({{"encoder.layer.#.attention.self.query", "blk.#.attn_q"},
                 {"encoder.layer.#.attention.self.key", "blk.#.attn_k"},
                 {"encoder.layer.#.attention.self.value", "blk.#.attn_v"},
                 {"encoder.layer.#.attention.output.dense", "blk.#.attn_output"},
                 {"encoder.layer.#.intermediate.dense", "blk.#.ffn_up"},
                 {"encoder.layer.#.output.dense", "blk.#.ffn_down"}});
}

}  // namespace

extern const Architecture bert{.name = "bert",
                               .model_types = {"bert", "roberta", "xlm-roberta"},
                               .import_folder = import_folder,
                               .record = record};

}  // namespace puna::architectures
