#include "layers/plain_decoder.h"

#include "layers/embedding.h"
#include "layers/norm.h"

namespace puna {

void plain_decoder(const Scope& model, const PlainDecoderOptions& options) {
  const Rope rope = scaled_rope(model, options.pairs);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    hidden = attention(
        block, rms_norm(block, "attn_norm", hidden),
        {.rope = rope, .head_norms = options.head_norms, .window = sliding_window(block), .residual = hidden});
    hidden = experts_or_dense(block, rms_norm(block, options.second_norm, hidden),
                              {.gate = options.gate, .residual = hidden}, options.routing);
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

Value sandwich_block(const Scope& block, Value hidden, const AttentionOptions& first,
                     const FeedForwardOptions& second) {
  const Value attended = attention(block, rms_norm(block, "attn_norm", hidden), first);
  hidden = rms_norm(block, "post_attention_norm", attended, block.wanted_rows(hidden));
  return rms_norm(block, "post_ffw_norm", feed_forward(block, rms_norm(block, "ffn_norm", hidden), second), hidden);
}

}  // namespace puna
