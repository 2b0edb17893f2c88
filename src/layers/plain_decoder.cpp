#include "layers/plain_decoder.h"

#include "layers/attention.h"
#include "layers/embedding.h"
#include "layers/feed_forward.h"
#include "layers/norm.h"

namespace puna {

void plain_decoder(const Scope& model, const PlainDecoderOptions& options) {
  const Rope rope = scaled_rope(model, options.pairs);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    hidden = attention(
        block, rms_norm(block, "attn_norm", hidden),
        {.rope = rope, .head_norms = options.head_norms, .window = sliding_window(block), .residual = hidden});
    const auto layer = options.experts && !block.has("ffn_gate.weight") ? mixture_of_experts : gated_feed_forward;
    hidden = layer(block, rms_norm(block, "ffn_norm", hidden), {.residual = hidden});
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

}  // namespace puna
