#include "layers/plain_encoder.h"

#include "layers/attention.h"
#include "layers/embedding.h"
#include "layers/feed_forward.h"
#include "layers/norm.h"

namespace puna {

void attend_both_ways(const Scope& model) {
  model.settings().allow_only("attention.causal", {"false"});
  model.recorder().attend_both_ways();
}

void plain_encoder(const Scope& model, Value embedded, const Rope& rope) {
  attend_both_ways(model);
  Value hidden = layer_norm(model, "token_embd_norm", add_segment_embeddings(model, embedded));
  for (const Scope& block : model.blocks()) {
    hidden = layer_norm(block, "attn_output_norm", attention(block, hidden, {.rope = rope, .residual = hidden}));
    hidden =
        block.has("ffn_gate.weight")
            ? feed_forward(block, hidden, {.residual = hidden})
            : feed_forward(block, hidden, {.activation = Activation::gelu, .gate = Gate::none, .residual = hidden});
    hidden = layer_norm(block, "layer_output_norm", hidden);
  }
  output_embeddings(model, hidden);
}

}  // namespace puna
