// OLMo 2 and 3: norms only after each layer. The second has a window in three blocks of every four.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

constexpr size_t period = 4;

void record(const Scope& model) {
  const Rope global = scaled_rope(model, RopePairs::halves);
  const Rope local = window_rope(model, RopePairs::halves, model.settings().positive("rope.freq_base", 10000));
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    const size_t window = sliding_window(block, period);
    const Value attended = attention(
        block, hidden, {.rope = window > 0 ? local : global, .head_norms = HeadNorms::together, .window = window});
    hidden = rms_norm(block, "post_attention_norm", attended, block.wanted_rows(hidden));
    hidden = rms_norm(block, "post_ffw_norm", feed_forward(block, hidden, {}), hidden);
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_folder(Import& folder) {
  folder.assume(R"({"rms_norm_eps": 1e-5})");
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  import_sandwich_norms(folder);
  import_decoder(folder);
  import_rope(folder, {.layer_type = "full_attention"});
  import_window_rope(folder, folder.settings().positive("rope.freq_base"));
  import_window(folder, [](size_t block) { return slides_at_period(block, period); });
}

}  // namespace

extern const Architecture olmo2{
    .name = "olmo2", .model_types = {"olmo2", "olmo3"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
