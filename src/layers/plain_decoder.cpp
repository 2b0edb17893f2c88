#include "layers/plain_decoder.h"

#include "layers/draft_head.h"
#include "layers/embedding.h"
#include "layers/images.h"
#include "layers/norm.h"

namespace puna {

void rotary_decoder(const Scope& model, const DecoderFrame& frame, const BlockRecorder& record_block) {
  const std::optional<Scope> head = model.head_block();
  const std::vector<Scope> blocks = model.blocks();
  const auto record_rope = [&] { return scaled_rope(model, frame.pairs, frame.yarn, frame.sections); };
  const Rope rope = record_rope();
  const size_t further = model.count("n_deepstack_layers", {.fallback = 0, .least = 0, .most = blocks.size()});
  Value hidden = place_images(model, embed_tokens(model), further);
  for (Scope block : blocks) {
    if (head) block = block.with_all_rows();
    hidden = add_image_features(block, record_block(block, rope, hidden));
  }
  hidden = rms_norm(model, frame.last_norm, hidden);
  output_logits(model, blocks.back().wanted_rows(hidden));
  if (!head) return;
  hidden = start_head(model, *head, hidden);
  finish_head(model, *head, record_block(*head, record_rope(), hidden), frame.last_norm);
}

void plain_decoder(const Scope& model, const PlainDecoderOptions& options) {
  const DecoderFrame frame{.pairs = options.pairs, .sections = options.sections};
  rotary_decoder(model, frame, [&](const Scope& block, const Rope& rope, Value hidden) {
    hidden = attention(
        block, rms_norm(block, "attn_norm", hidden),
        {.rope = rope, .head_norms = options.head_norms, .window = sliding_window(block), .residual = hidden});
    return experts_or_dense(block, rms_norm(block, options.second_norm, hidden),
                            {.gate = options.gate, .residual = hidden}, options.routing);
  });
}

Value sandwich_block(const Scope& block, Value hidden, const AttentionOptions& first,
                     const FeedForwardOptions& second) {
  const Value attended = attention(block, rms_norm(block, "attn_norm", hidden), first);
  hidden = rms_norm(block, "post_attention_norm", attended, block.wanted_rows(hidden));
  return rms_norm(block, "post_ffw_norm", feed_forward(block, rms_norm(block, "ffn_norm", hidden), second), hidden);
}

}  // namespace puna
