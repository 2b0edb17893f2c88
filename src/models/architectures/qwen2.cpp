// Qwen 1.5, 2 and 2.5: Llama with biases on the queries, keys and values.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  const Rope rope = scaled_rope(model, RopePairs::halves);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    hidden = attention(block, rms_norm(block, "attn_norm", hidden),
                       {.rope = rope, .window = sliding_window(block), .residual = hidden});
    hidden = gated_feed_forward(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden});
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_folder(Import& folder) {
  folder.assume(R"({"max_position_embeddings": 32768, "max_window_layers": 28})");
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  import_decoder(folder);
  import_rope(folder);
  import_switched_window(folder, folder.config().count("max_window_layers", {.least = 0}));
}

}  // namespace

extern const Architecture qwen2{
    .name = "qwen2", .model_types = {"qwen2"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
