// SmolLM3: Llama with no positions in every fourth block.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

/// GGUF has no setting for it.
constexpr size_t period = 4;

void record(const Scope& model) {
  const Rope rope = scaled_rope(model, RopePairs::adjacent);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    hidden = attention(block, rms_norm(block, "attn_norm", hidden),
                       {.rope = (block.index() + 1) % period == 0 ? Rope() : rope, .residual = hidden});
    hidden = feed_forward(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden});
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"rope_theta": 2e6, "tie_word_embeddings": true})");
  config.allow_only("hidden_act", {"silu", "swish"});
  config.allow_only("use_sliding_window", {"false"});
  config.allow_only("no_rope_layer_interval", {"4"});
  const std::vector<double> rotates = config.numbers("no_rope_layers");
  for (size_t block = 0; block < rotates.size(); ++block) {
    if ((rotates[block] == 0) != ((block + 1) % period == 0)) config.allow_only("no_rope_layers", {});
  }
  import_decoder(folder);
  import_rope(folder);
  make_pairs_adjacent(folder);
}

}  // namespace

extern const Architecture smollm3{.name = "smollm3",
                                  .model_types = {"smollm3"},
                                  .import_folder = import_folder,
                                  .record = record,
                                  .rows = ImportedRows::with_pairs_adjacent};

}  // namespace puna::architectures
